#include "image/function_name.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "image/rust_legacy.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

/* Keeps libiberty from declaring what the C library has declared already. */
#define HAVE_DECL_BASENAME 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* libiberty keeps up to 64 bytes on the stack for each pair of a template and a reference. */
enum { MAX_TEMPLATE_REFERENCE_PAIRS = 1 << 15 };

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *context);

struct name_buffer {
	char text[MAX_NAME_LENGTH + 1];
	size_t length;
	jmp_buf full;
};

bool symbol_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool is_piece_suffix(const char *suffix)
{
	/* From gcc, from LLVM, and from BOLT. */
	static const char *const kinds[] = {
		"cold",	   "part",	"isra", "constprop",   "lto_priv", "localalias",
		"clone",   "simdclone", "llvm", "specialized", "__uniq",   "__part",
		"argelim", "argprom",	"eh",	"cfi",	       "memprof",  "internalized",
		"Tgm",	   "warm",	"org",	"icf",
	};
	size_t length = strcspn(suffix, ".");
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (strlen(kinds[i]) == length && memcmp(suffix, kinds[i], length) == 0)
			return true;
	/* A number keeps local symbols of one name apart, and LLVM's partial inliner adds one. */
	return length > 0 && strspn(suffix, "0123456789") == length;
}

/* Each parallel region of OpenMP is a function of its own: "f._omp_fn.1", ".omp_outlined..1". */
static bool numbers_a_region(const char *symbol, const char *dot)
{
	static const char *const marks[] = {"_omp_fn", "omp_outlined", "omp_outlined."};
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if ((size_t)(dot - symbol) >= strlen(marks[i]) &&
		    starts_with(dot - strlen(marks[i]), marks[i]))
			return isdigit((unsigned char)dot[1]);
	return false;
}

static void cut_suffixes(char *symbol)
{
	char *version = strchr(symbol, '@');
	if (version && version != symbol)
		*version = '\0';
	for (char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));)
		if (is_piece_suffix(dot + 1) && !numbers_a_region(symbol, dot))
			*dot = '\0';
}

/* A short symbol can expand exponentially, so a full buffer jumps out of the demangler. */
static void append(const char *text, size_t length, void *context)
{
	struct name_buffer *buffer = context;
	size_t taken = MIN(length, MAX_NAME_LENGTH - buffer->length);
	if (taken > 0)
		memcpy(buffer->text + buffer->length, text, taken);
	buffer->length += taken;
	if (taken < length)
		longjmp(buffer->full, 1);
}

static bool run_demangler(demangler *demangle, int options, const char *symbol,
			  struct name_buffer *buffer)
{
	buffer->length = 0;
	if (setjmp(buffer->full) != 0) {
		memset(buffer->text + MAX_NAME_LENGTH - 3, '.', 3);
		return true;
	}
	return demangle(symbol, options, append, buffer) && buffer->length > 0;
}

/*
 * In a Rust v0 symbol, FG or DG and a number bind that many lifetimes, and libiberty loops over
 * them even where it prints nothing. The same letters are harmless inside an identifier. To tell
 * the two apart, the G is changed: only in an identifier does the symbol stay valid.
 */
static bool binds_too_many_lifetimes(const char *symbol, struct name_buffer *scratch)
{
	AUTO_FREE char *changed = xstrdup(symbol);
	for (char *letter = changed + 1; (letter = strchr(letter, 'G')); letter++)
		if (strchr("FD", letter[-1]) && isalnum(letter[1]) && isalnum(letter[2]))
			*letter = 'g';
	return strcmp(changed, symbol) != 0 &&
	       !run_demangler(rust_demangle_callback, DMGL_NO_OPTS, changed, scratch);
}

/* Names in debug info have no ABI tags, and both sources must give the same name. */
static void cut_abi_tags(char *name)
{
	for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

static size_t count_of(const char *text, const char *letters)
{
	size_t count = 0;
	for (; (text = strpbrk(text, letters)); text++)
		count++;
	return count;
}

static bool demangle(const char *symbol, struct name_buffer *buffer)
{
	if (symbol[1] == 'R')
		return !binds_too_many_lifetimes(symbol, buffer) &&
		       run_demangler(rust_demangle_callback, DMGL_NO_OPTS, symbol, buffer);
	/* libiberty's recursion limit would refuse every symbol over 1,024 characters. */
	return count_of(symbol, "I") * count_of(symbol, "RO") <= MAX_TEMPLATE_REFERENCE_PAIRS &&
	       run_demangler(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, symbol, buffer);
}

char *function_name_of(const char *symbol)
{
	AUTO_FREE char *plain = xstrndup(symbol, MAX_NAME_LENGTH);
	/* Rust goes first because its legacy symbols are valid C++ too, and have dots inside. */
	char *rust = rust_legacy_name(plain);
	if (rust)
		return rust;
	cut_suffixes(plain);
	struct name_buffer buffer;
	if (!symbol_is_mangled(plain) || !demangle(plain, &buffer))
		return TAKE(plain);
	char *name = xstrndup(buffer.text, buffer.length);
	cut_abi_tags(name);
	return name;
}
