/* Whose code a frame is, which package it is from, and where its source defines it. */
#include "analysis/grouping.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "code/definitions.h"
#include "code/ownership.h"
#include "code/package.h"
#include "code/source_file.h"
#include "unit.h"

#define SITE "/srv/app/.venv/lib/python3.12/site-packages/"
#define PROGRAM "/srv/app/server"

static const struct {
	bool own;
	const char *language, *function, *path, *module; /* a frame with no path has no line */
} frames[] = {
	{true, "python", "index", "/usr/src/app/orders/views.py", NULL},
	{true, "python", "main", "/usr/local/bin/tool", NULL},
	{true, "python", "work", "<string>", NULL},
	{true, "python", "work", "app.py", NULL},
	{false, "python", "__create_fn__.<locals>.__init__", "<string>", NULL},
	{false, "python", "<module>", "/srv/app/.venv/bin/gunicorn", NULL},
	{false, "python", "apply", SITE "pandas/core/frame.py", NULL},
	{false, "python", "run", "/opt/conda/lib/python3.13t/threading.py", NULL},
	{false, "python", "_run_code", "<frozen runpy>", NULL},
	{true, "java", "shop.Cart.total", "shop/Cart.java", NULL},
	{true, "java", "shop.vendor.Feed.load", "shop/vendor/Feed.java", NULL},
	{false, "java", "java.util.HashMap.put", "java/util/HashMap.java", NULL},
	{false, "java", "org.apache.kafka.Log.add", "org/apache/kafka/Log.java", NULL},
	{false, "java", "shop.Codec.decode", "<built-in>", NULL},
	{true, "javascript", "serve", "/srv/app/server.js", NULL},
	{true, "javascript", "<main>", "[eval]", NULL},
	{true, "javascript", "serve", "file:///srv/app/server.mjs", NULL},
	{false, "javascript", "next", "/srv/app/node_modules/express/lib/router.js", NULL},
	{false, "javascript", "parse", "file:///usr/share/nodejs/acorn/acorn.mjs", NULL},
	{false, "javascript", "readFileSync", "node:fs", NULL},
	{true, "ruby", "Cart#total", "/srv/app/lib/ruby/cart/total.rb", NULL},
	{true, "ruby", "<main>", "-e", NULL},
	{true, "ruby", "Cart#size", "(eval at /srv/app/cart.rb:3)", NULL},
	{false, "ruby", "Set#add", "(eval at /usr/lib/ruby/3.3.0/forwardable.rb:3)", NULL},
	{false, "ruby", "Rack::Lint#call", "/usr/local/bundle/gems/rack-3.0.8/lib/rack.rb", NULL},
	{false, "ruby", "Set#add", "/home/me/.rbenv/versions/4.0.1/lib/ruby/4.0.0/set.rb", NULL},
	{false, "ruby", "Kernel#tap", "<internal:kernel>", NULL},
	{false, "ruby", "Array#each", "<built-in>", NULL},
	{true, "php", "App\\Cart::total", "/var/www/src/Cart.php", NULL},
	{false, "php", "Twig\\Lexer::run", "/var/www/vendor/twig/twig/src/Lexer.php", NULL},
	{false, "php", "Composer\\Factory::make", "phar:///usr/bin/composer/Factory.php", NULL},
	{true, "perl", "Shop::Cart::total", "lib/Shop/Cart.pm", NULL},
	{true, "perl", "<main>", "/usr/local/bin/report", NULL},
	{false, "perl", "DBI::connect", "/usr/local/lib/x86_64-linux-gnu/perl/5.36.0/DBI.pm", NULL},
	{false, "perl", "Moo::has", "local/lib/perl5/Moo.pm", NULL},
	{false, "perl", "Shop::Cart::new", "<eval>", NULL},
	{true, "native", "core::Engine::step", "/home/me/src/engine.cc", PROGRAM},
	{true, "native", "parse", NULL, PROGRAM},
	{true, "native", "render", "/home/me/lib/render.c", "/home/me/lib/librender.so.1"},
	{true, "native", "main.serve", "/src/main.go", "/opt/node_exporter"},
	{true, "native", "shop/internal/db.Query", "/src/internal/db/db.go", PROGRAM},
	{false, "native", "__gthread_mutex_lock", "/usr/include/c++/12/bits/gthr.h", PROGRAM},
	{false, "native", "std::sort<int*>", "/opt/gcc/include/c++/14/bits/algo.h", PROGRAM},
	{false, "native", "void std::sort<int*>(int*, int*)", NULL, PROGRAM},
	{false, "native", "_start", NULL, PROGRAM},
	{false, "native", "memcpy@plt", NULL, PROGRAM},
	{false, "native", "read", "./io/read.c", "/usr/lib/x86_64-linux-gnu/libc.so.6"},
	{false, "native", "deflate", NULL, "/opt/conda/lib/libz.so.1.3"},
	{false, "native", "list_sort", "/build/Objects/listobject.c", "/opt/py/bin/python3.12"},
	{false, "native", "take", "pandas/_libs/algos.pyx", SITE "pandas/_libs/algos.so"},
	{false, "native", "runtime.futex", "/usr/local/go/src/runtime/sys_linux_amd64.s", PROGRAM},
	{false, "native", "memeqbody", "internal/bytealg/equal_amd64.s", PROGRAM},
	{false, "native", "net/http.(*conn).serve", "net/http/server.go", PROGRAM},
	{false, "native", "example.org/x.Get", "example.org/x@v1.2.0/get.go", PROGRAM},
	{false, "native", "alloc::vec::Vec<T>::push", "/rustc/abc/library/alloc/src/vec.rs",
	 PROGRAM},
	{false, "native", "serde::de", "/home/me/.cargo/registry/src/index/serde-1.0/de.rs",
	 PROGRAM},
	{false, "native", "<alloc::vec::Vec<T> as Drop>::drop", NULL, PROGRAM},
	{false, "kernel", "vfs_read", NULL, "[kernel]"},
	{false, "marker", "[unknown]", NULL, NULL},
};

START_TEST(own_code_is_told_from_libraries)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	for (size_t i = 0; i < COUNT_OF(frames); i++) {
		struct frame frame = {
			.function = catalog_add_string(&catalog, frames[i].function),
			.path = catalog_add_string(&catalog, frames[i].path ?: frames[i].module),
			.module = catalog_add_string(&catalog, frames[i].module),
			.line = frames[i].path != NULL,
			.language = catalog_add_language(&catalog, frames[i].language),
		};
		ck_assert_msg(frame_is_own(&catalog, &frame) == frames[i].own, "%s",
			      frames[i].function);
	}
}
END_TEST

START_TEST(an_instruction_without_a_line_goes_by_its_file)
{
	AUTO(catalog_deinit) struct catalog catalog = {0};
	struct frame frame = {
		.function = catalog_add_string(&catalog, "<u64>::wrapping_add"),
		.path = catalog_add_string(&catalog, "/rustc/abc/library/core/src/num.rs"),
		.module = catalog_add_string(&catalog, PROGRAM),
	};
	ck_assert(!frame_is_own(&catalog, &frame));
}
END_TEST

static void assert_names(const char *path, const char *shortened, const char *module)
{
	AUTO_FREE char *dotted = dotted_module(path);
	ck_assert_str_eq(short_path(path), shortened);
	ck_assert_pstr_eq(dotted, module);
}

START_TEST(paths_keep_their_package)
{
	assert_names(SITE "pandas/core/frame.py", "pandas/core/frame.py", "pandas.core.frame");
	assert_names(SITE "pandas/core/__init__.py", "pandas/core/__init__.py", "pandas.core");
	assert_names("/usr/lib/python3/dist-packages/six.py", "dist-packages/six.py", "six");
	assert_names("/usr/lib/python3.11/xml/dom/minidom.py", "xml/dom/minidom.py",
		     "xml.dom.minidom");
	assert_names("/srv/app/orders/views.py", "orders/views.py", "views");
	assert_names("/srv/app/orders/__init__.py", "orders/__init__.py", "orders");
	assert_names("<frozen os>", "<frozen os>", "os");
	assert_names("<string>", "<string>", NULL);
}
END_TEST

static const struct {
	const char *path, *package, *module;
} groups[] = {
	{SITE "pandas/core/frame.py", "pandas", "pandas.core.frame"},
	{"/srv/app/orders/views.py", "orders", "views"},
	{"java/util/HashMap.java", "java.util", "java.util.HashMap"},
	{"shop/vendor/feed/Feed.kt", "shop.vendor.feed", "shop.vendor.feed.Feed"},
	{"Main.java", "Main", "Main"},
	{"/app/node_modules/express/lib/router.js", "express", "express/lib/router"},
	{"/app/node_modules/.pnpm/qs@6.1.0/node_modules/qs/lib/parse.js", "qs", "qs/lib/parse"},
	{"/app/node_modules/@babel/core/index.js", "@babel/core", "@babel/core/index"},
	{"node:internal/fs/utils", "node", "node:internal/fs/utils"},
	{"/usr/lib/ruby/3.1.0/net/http.rb", "net", "net/http"},
	{"/opt/ruby/lib/ruby/site_ruby/3.4.0/x86_64-linux/pg.rb", "pg", "pg"},
	{"/app/vendor/bundle/ruby/3.3.0/gems/rack-3.0/lib/rack.rb", "rack-3.0",
	 "rack-3.0/lib/rack"},
	{"/home/me/.rvm/gems/ruby-3.2.2/gems/pg-1.5/lib/pg.rb", "pg-1.5", "pg-1.5/lib/pg"},
	{"/var/www/vendor/twig/twig/src/Lexer.php", "twig/twig", "twig/twig/src/Lexer"},
	{"/var/www/vendor/autoload.php", "autoload", "autoload"},
	{"/usr/share/php/Monolog/Handler/Stream.php", "Monolog", "Monolog/Handler/Stream"},
	{"/usr/share/perl/5.36/Pod/Simple.pm", "Pod", "Pod::Simple"},
	{"/usr/lib/aarch64-linux-gnu/perl-base/List/Util.pm", "List", "List::Util"},
	{"/usr/lib/x86_64-linux-gnu/perl5/5.36/DBD/Pg.pm", "DBD", "DBD::Pg"},
	{"/usr/local/lib/perl5/site_perl/5.40.0/x86_64-linux-gnu/DBI.pm", "DBI", "DBI"},
	{"/home/me/perl5/perlbrew/perls/perl-5.38.2/lib/5.38.2/Carp.pm", "Carp", "Carp"},
	{"<built-in>", "<built-in>", "<built-in>"},
};

START_TEST(each_language_has_its_packages_and_modules)
{
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		struct place place = {"f", groups[i].path, "", .interpreted = true};
		AUTO(group_name_deinit) struct group_name package = group_of(&place, GROUP_PACKAGE);
		AUTO(group_name_deinit) struct group_name module = group_of(&place, GROUP_MODULE);
		ck_assert_str_eq(package.name, groups[i].package);
		ck_assert_str_eq(module.name, groups[i].module);
	}
}
END_TEST

static const struct {
	bool defines;
	const char *language, *function, *line;
} definitions[] = {
	{true, "python", "Cart.total", "    async def total(self):"},
	{false, "python", "total", "    if total(cart) == {"},
	{true, "java", "shop.Cart.total", "    static long total() { return sum; }"},
	{true, "java", "shop.Cart.total", "    public Map<String, int[]> total(int first,"},
	{true, "java", "shop.Cart$Line.<init>", "        Line(int count) {"},
	{true, "java", "shop.Cart.lambda$total$0", "    long[] total()"},
	{true, "java", "shop.Cart.total", "    override fun total(): Long {"},
	{false, "java", "shop.Cart.total", "        return total(first,"},
	{false, "java", "shop.Cart.total", "        total(new Visitor() {"},
	{false, "java", "shop.Cart.total", "        long sum = 2 * total("},
	{false, "java", "shop.Cart.total", "     * Calls total(int)"},
	{false, "java", "shop.Cart.total", "    long total();"},
	{true, "javascript", "total", "export default async function total(cart) {"},
	{true, "javascript", "Cart.total", "  static async *total(a, b) { yield a; }"},
	{true, "javascript", "get total", "  get total() {"},
	{true, "javascript", "Cart.#total", "  #total() {"},
	{true, "javascript", "total", "const total = async (cart) => sum(cart);"},
	{true, "javascript", "total", "  total: cart => {"},
	{true, "javascript", "total", "exports.total = function (cart) {"},
	{false, "javascript", "total", "const total = lines.map(line => {"},
	{false, "javascript", "total", "  total(function () {"},
	{false, "javascript", "total", "  if (total(cart)) {"},
	{true, "ruby", "Cart#empty?", "  def empty?"},
	{true, "ruby", "block (2 levels) in Cart.load", "  def self.load(id)"},
	{true, "ruby", "Cart#total", "  private def total = lines.sum"},
	{false, "ruby", "Cart#total", "    total(lines) {"},
	{false, "ruby", "Cart#total", "  def sum = total"},
	{true, "php", "App\\Cart::total", "    final public static function &total(): int"},
	{false, "php", "total", "    while (total($cart)) {"},
	{true, "perl", "Shop::Cart::total", "sub total {"},
	{true, "perl", "Shop::Cart::total", "sub Shop::Cart::total ($self) {"},
	{true, "perl", "total", "    my sub total { 1 }"},
	{true, "perl", "Cart::total", "    method total {"},
	{false, "perl", "main::total", "sub subtotal { total() }"},
};

START_TEST(a_definition_is_told_from_a_call)
{
	for (size_t i = 0; i < COUNT_OF(definitions); i++) {
		AUTO_FREE char *name = bare_name(definitions[i].function);
		enum syntax syntax = syntax_of(definitions[i].language, true);
		ck_assert_msg(line_defines(definitions[i].line, name, syntax) ==
				      definitions[i].defines,
			      "%s", definitions[i].line);
	}
}
END_TEST

START_TEST(closures_and_top_level_code_have_no_definition)
{
	static const char *const functions[] = {"<main>", "block in <main>", "Cart::{closure}",
						"main::__ANON__", "<anonymous>"};
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		ck_assert_msg(is_nameless(functions[i]), "%s", functions[i]);
	ck_assert(!is_nameless("Cart::__construct") && !is_nameless("block in Cart#total"));
}
END_TEST

START_TEST(a_body_ends_at_its_own_indent)
{
	ck_assert(line_continues_body("  rescue IOError => error", 2, SYNTAX_KEYWORDS));
	ck_assert(line_continues_body("  ensure", 2, SYNTAX_KEYWORDS));
	ck_assert(!line_continues_body("  else:", 2, SYNTAX_KEYWORDS));
	ck_assert(!line_continues_body("  end", 2, SYNTAX_KEYWORDS));
	ck_assert(line_closes_body("  end", 2, SYNTAX_KEYWORDS));
	ck_assert(line_closes_body("  });", 2, SYNTAX_JAVASCRIPT));
	ck_assert(!line_closes_body("}", 4, SYNTAX_JAVA));
}
END_TEST

static const struct {
	bool is_code;
	const char *name, *text;
} files[] = {
	{true, "Cart.java", "class Cart {}"},
	{true, "cart.mjs", "export {}"},
	{true, "config.ru", "run App"},
	{true, "page.phtml", "<?= 1 ?>"},
	{true, "cart.t", "#!/usr/bin/perl -w"},
	{true, "rails", "#! /usr/bin/env -S ruby3.1 -w"},
	{true, "artisan", "#!/usr/bin/env php"},
	{false, "example.ru", "secret"},
	{false, "deploy.cgi", "#!/bin/sh\n# perl"},
	{false, "deploy", "#!/home/node/bin/bash"},
};

START_TEST(only_source_files_are_read)
{
	char folder[] = "/tmp/sprof-code-XXXXXX";
	ck_assert_ptr_nonnull(mkdtemp(folder));
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, files[i].name);
		FILE *stream = fopen(path, "w");
		ck_assert(stream && fputs(files[i].text, stream) >= 0 && fclose(stream) == 0);
		AUTO(source_file_deinit) struct source_file file;
		enum source_status status = source_file_read(&file, path);
		unlink(path);
		ck_assert_msg(status == (files[i].is_code ? SOURCE_READ : SOURCE_NOT_CODE), "%s",
			      path);
	}
	rmdir(folder);
}
END_TEST

UNIT_SUITE(code, own_code_is_told_from_libraries, an_instruction_without_a_line_goes_by_its_file,
	   each_language_has_its_packages_and_modules, a_definition_is_told_from_a_call,
	   closures_and_top_level_code_have_no_definition, a_body_ends_at_its_own_indent,
	   only_source_files_are_read, paths_keep_their_package)
