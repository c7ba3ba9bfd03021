/* Whose code a frame is, and which package it is from. */
#include "base/cleanup.h"
#include "base/macros.h"
#include "code/ownership.h"
#include "code/package.h"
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

UNIT_SUITE(code, own_code_is_told_from_libraries, an_instruction_without_a_line_goes_by_its_file,
	   paths_keep_their_package)
