#include "code/package.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/words.h"

/* Where packages are kept. One may lie inside another that is further down. */
static const struct {
	const char *mark;
	int skipped; /* slashes between the mark and the package */
} package_folders[] = {
	{"/site-packages/", 0},
	{"/dist-packages/", 0},
	{"/lib/python3", 1},
	{"/lib64/python3", 1},
	{"/node_modules/", 0},
	{"/bundler/gems/", 0},
	{".0/gems/", 0},
	{"/bundle/gems/", 0},
	{"rvm/gems/", 2},
	{"/rubygems-integration/", 2},
	{"/site_ruby/", 0},
	{"/vendor_ruby/", 0},
	{"/lib/ruby/3.", 1},
	{"/lib/ruby/4.", 1},
	{"-linux-gnu/ruby/", 0},
	{"/share/php/", 0},
	{"/core_perl/", 0},
	{"/vendor_perl/", 0},
	{"/site_perl/", 0},
	{"/perlbrew/perls/", 2},
	{"/lib/perl5/", 0},
	{"/lib64/perl5/", 0},
	{"/share/perl5/", 0},
	{"/share/perl/5.", 1},
	{"-linux-gnu/perl", 1},
	{"/pkg/mod/", 0},
	{"cargo/registry/src/", 1},
	{"cargo/git/checkouts/", 0},
	{"/rust/deps/", 0},
	{"/rust/library/", 0},
	{"/rustc/", 2},
	{"/usr/src/rustc-", 2},
	{"/vendor/", 0},
	{"/third_party/", 0},
	{"/_deps/", 0},
};

const char *path_tail(const char *path, int count)
{
	for (const char *letter = path + strlen(path); letter > path; letter--)
		if (letter[-1] == '/' && --count == 0)
			return letter;
	return path;
}

bool path_is_file(const char *path)
{
	static const char *const others[] = {"<", "(eval", "[eval]", "[stdin]", "node:"};
	return !starts_with_any(path, others, COUNT_OF(others)) && strcmp(path, "-e") != 0 &&
	       strcmp(path, "-") != 0;
}

/* A package may have packages of its own. */
static const char *after_last(const char *path, const char *mark)
{
	const char *rest = NULL;
	for (const char *found = path; (found = strstr(found, mark)); found++)
		rest = found + strlen(mark);
	return rest;
}

/* Ruby and Perl have folders such as 5.36.0/x86_64-linux/ above their libraries. */
static bool starts_with_platform_folder(const char *path)
{
	static const char *const machines[] = {"x86_64-linux", "aarch64-linux"};
	size_t digits = strspn(path, "0123456789.");
	return (digits >= strlen("3.1") && path[digits] == '/') ||
	       (starts_with_any(path, machines, COUNT_OF(machines)) && strchr(path, '/'));
}

const char *path_in_package(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(package_folders); i++) {
		const char *rest = after_last(path, package_folders[i].mark);
		if (!rest)
			continue;
		for (int left = package_folders[i].skipped; left > 0 && strchr(rest, '/'); left--)
			rest = strchr(rest, '/') + 1;
		while (starts_with_platform_folder(rest))
			rest = strchr(rest, '/') + 1;
		return rest;
	}
	return NULL;
}

const char *short_path(const char *path)
{
	const char *tail = path_tail(path, 2), *in_package = path_in_package(path);
	return in_package && in_package < tail ? in_package : tail;
}

/* A class has no file, only the name of one, which a frame's path puts under its package. */
static bool is_class_path(const char *path)
{
	static const char *const extensions[] = {"java", "kt", "scala", "groovy", "clj", NULL};
	const char *dot = strrchr(path, '.');
	return *path != '/' && dot && word_index(extensions, dot + 1) >= 0;
}

/* A new string of the path's first bytes, with the separator for each slash. */
static char *joined(const char *path, size_t size, const char *separator)
{
	char *name = xcalloc(size * strlen(separator) + 1, 1), *end = name;
	for (size_t i = 0; i < size; i++)
		if (path[i] == '/')
			end = stpcpy(end, separator);
		else
			*end++ = path[i];
	return name;
}

static const char *module_separator(const char *path)
{
	static const char *const by_path[] = {"rb", "php", "js", "mjs", "cjs", NULL};
	const char *dot = strrchr(path, '.');
	return ends_with(path, ".pm") ? "::" : dot && word_index(by_path, dot + 1) >= 0 ? "/" : ".";
}

char *dotted_module(const char *path)
{
	static const char frozen[] = "<frozen ";
	if (starts_with(path, frozen))
		return xstrndup(path + strlen(frozen), strcspn(path, ">") - strlen(frozen));
	if (!*path || !path_is_file(path))
		return NULL;
	bool is_package = ends_with(path, "/__init__.py");
	const char *name = is_class_path(path)
				   ? path
				   : path_in_package(path) ?: path_tail(path, is_package ? 2 : 1);
	const char *end = strrchr(name, is_package ? '/' : '.');
	return joined(name, end && end > name ? (size_t)(end - name) : strlen(name),
		      module_separator(path));
}

char *installed_package(const char *path)
{
	if (starts_with(path, "node:"))
		return xstrdup("node");
	const char *rest = path_in_package(path);
	if (!rest)
		return NULL;
	size_t size = strcspn(rest, strchr(rest, '/') ? "/" : ".");
	/* npm's scoped packages and all of Composer's are named after their owner too. */
	bool has_owner = *rest == '@' || (ends_with(path, ".php") && strstr(path, "/vendor/"));
	const char *next = has_owner && rest[size] == '/' ? strchr(rest + size + 1, '/') : NULL;
	return xstrndup(rest, next ? (size_t)(next - rest) : size);
}

char *java_package(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash && is_class_path(path) ? joined(path, (size_t)(slash - path), ".") : NULL;
}

char *go_package(const char *function, const char *path)
{
	if (!ends_with(path, ".go") &&
	    !(ends_with(path, ".s") && (strstr(path, "runtime/") || strstr(path, "internal/"))))
		return NULL;
	/* A receiver or a type's arguments may name other packages. */
	const char *slash = memrchr(function, '/', strcspn(function, "(["));
	const char *dot = strchr(slash ?: function, '.');
	return dot ? xstrndup(function, (size_t)(dot - function)) : xstrdup("runtime");
}
