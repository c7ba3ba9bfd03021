AC_INIT([sprof], [0.2.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: "${AR_FLAGS=cr}"
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AS_CASE([$host],
	[x86_64-*linux*], [sprof_arch=x86_64],
	[aarch64-*linux*], [sprof_arch=aarch64],
	[AC_MSG_ERROR([sprof runs on x86-64 and aarch64 Linux, not on $host])])
AM_CONDITIONAL([X86_64], [test "$sprof_arch" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$sprof_arch" = aarch64])

AC_MSG_NOTICE([sprof needs Linux 4.18 (on aarch64, 5.3) and glibc 2.28, or later ones])
AC_MSG_NOTICE([it has been run on Linux 5.10, 6.1, 6.18 and 7.3, with glibc 2.28 and 2.36])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include <features.h>
#if !__GLIBC_PREREQ(2, 28)
#error
#endif
]])], [], [AC_MSG_ERROR([the C library is not glibc 2.28 or later; run "make static" on a
machine that has one, and copy sprof-static here])])
AC_CHECK_FUNC([dlopen], [], [AC_SUBST([DL_LIBS], [-ldl])])

dnl The pattern was quoted for make.
sprof_name=$(echo sprof | sed "$(printf '%s' "$program_transform_name" | sed 's/\$\$/$/g')")
AC_DEFINE_UNQUOTED([PROGRAM_NAME], ["$sprof_name"], [The name under which sprof is installed.])
AC_SUBST([PROGRAM_NAME], [$sprof_name])

dnl SPROF_NEED(PREFIX, MODULES, DEBIAN-PACKAGE): gathers what is missing for one message.
AC_DEFUN([SPROF_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
missing=
SPROF_NEED([JANSSON], [jansson >= 2.13], [libjansson-dev])
SPROF_NEED([ZLIB], [zlib], [zlib1g-dev])
SPROF_NEED([DEFLATE], [libdeflate], [libdeflate-dev])
SPROF_NEED([ZSTD], [libzstd], [libzstd-dev])
SPROF_NEED([LZMA], [liblzma], [liblzma-dev])
SPROF_NEED([DW], [libdw libelf], [libdw-dev])
SPROF_NEED([UNWIND], [libunwind-ptrace libunwind-generic], [libunwind-dev])
SPROF_NEED([CURSES], [ncursesw], [libncurses-dev])
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [break])
AC_CHECK_LIB([iberty], [rust_demangle], [AC_SUBST([IBERTY_LIBS], [-liberty])],
	[missing="$missing libiberty-dev"])
AC_ARG_VAR([ESBUILD], [the bundler of the HTML page, which a tarball does not need])
AC_CHECK_PROGS([ESBUILD], [esbuild])
AS_IF([test -z "$ESBUILD"], [
	ESBUILD=esbuild
	test -f "$srcdir/src/export/html/bundle.html" || missing="$missing esbuild"])
AS_IF([test -n "$missing"],
	[AC_MSG_ERROR([missing packages, by their Debian names:$missing])])

PKG_CHECK_MODULES([CHECK], [check >= 0.13], [],
	[AC_MSG_WARN([make check needs Check 0.13 or later (Debian: check)])])
AC_SUBST([STATIC_LIBS], [$($PKG_CONFIG --static --libs jansson libdw libelf libunwind-ptrace \
	libunwind-generic libdeflate libzstd liblzma zlib ncursesw)])

AC_ARG_VAR([PYTHON], [Python with pytest and jsonschema, for the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
		[build with AddressSanitizer and UBSan, or with ThreadSanitizer])])
AS_CASE([${enable_sanitizers-no}],
	[no], [],
	[yes], [SANITIZER_CFLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all'],
	[thread], [SANITIZER_CFLAGS=-fsanitize=thread],
	[AC_MSG_ERROR([--enable-sanitizers takes no value, or "thread"])])
AC_SUBST([SANITIZER_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
