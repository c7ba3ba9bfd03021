ACLOCAL_AMFLAGS = -I build-aux/m4
ARFLAGS = cr

BASE_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR_CFLAGS)
AM_CFLAGS = $(BASE_CFLAGS) -fvisibility=hidden $(SANITIZER_CFLAGS)
AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(builddir)/src \
	$(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(DEFLATE_CFLAGS) $(ZSTD_CFLAGS) $(LZMA_CFLAGS) \
	$(DW_CFLAGS) $(UNWIND_CFLAGS) $(CURSES_CFLAGS) $(CHECK_CFLAGS) -DPKGLIBDIR='"$(pkglibdir)"'

# What libsprof and the program share: base, model and stream.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(JANSSON_LIBS) $(ZLIB_LIBS) -lm

# Everything else below the command line, so that unit tests can link it.
noinst_LIBRARIES = libengine.a
libengine_a_SOURCES =
ENGINE_LIBS = libengine.a libcore.la $(DW_LIBS) $(UNWIND_LIBS) $(DEFLATE_LIBS) $(ZSTD_LIBS) \
	$(LZMA_LIBS) $(IBERTY_LIBS) $(DL_LIBS)

bin_PROGRAMS = sprof
sprof_SOURCES =
sprof_LDADD = $(ENGINE_LIBS) $(CURSES_LIBS)

check_PROGRAMS = unit-tests
unit_tests_SOURCES =
unit_tests_LDADD = $(ENGINE_LIBS) $(CHECK_LIBS)

dist_doc_DATA = docs/languages.md docs/performance.md docs/recipes.md
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = bootstrap docs

include src/base/local.am
include src/model/local.am
include src/stream/local.am
include src/lib/local.am
include src/code/local.am
include src/analysis/local.am
include src/export/local.am
include src/export/html/local.am
include src/target/local.am
include src/image/local.am
include src/unwind/local.am
include src/runtime/local.am
include src/runtime/go/local.am
include src/runtime/hotspot/local.am
include src/runtime/perl/local.am
include src/runtime/php/local.am
include src/runtime/python/local.am
include src/runtime/ruby/local.am
include src/runtime/v8/local.am
include src/heap/local.am
include src/record/local.am
include src/core/local.am
include src/top/local.am
include src/cli/local.am
include src/static/local.am
include man/local.am
include packaging/local.am
include tests/local.am
include tests/recorder/local.am
include tests/fuzz/local.am

# glibc has an unrelated /usr/bin/sprof. The variable keeps automake from dropping its own rules.
PROGRAM_RULES = install-binPROGRAMS uninstall-binPROGRAMS
$(PROGRAM_RULES): check-program-name
.PHONY: check-program-name
check-program-name:
	@case $$(realpath -m '$(bindir)')/$(PROGRAM_NAME) in \
	/usr/bin/sprof | /bin/sprof) \
		echo "/usr/bin/sprof belongs to glibc; configure with another --prefix," \
			"or with --program-suffix=-profiler" >&2; \
		exit 1;; \
	esac
