#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "image/function_name.h"
#include "image/paths.h"
#include "image/spans.h"
#include "image/symbolizer.h"
#include "unit.h"

#include <fcntl.h>
#include <string.h>

static const struct {
	const char *symbol, *name;
} known_names[] = {
	{"main", "main"},
	{"memcpy@@GLIBC_2.14", "memcpy"},
	{"parse.constprop.0.isra.0.cold", "parse"},
	{"parse._omp_fn.0", "parse._omp_fn.0"},
	{"parse._omp_fn.1.cold", "parse._omp_fn.1"},
	{".omp_outlined..3", ".omp_outlined..3"},
	{"parse._omp_fn.", "parse._omp_fn."},
	{"parse.warm", "parse"},
	{"parse.org.0", "parse"},
	{"parse.cold.1", "parse"},
	{"parse.simdclone.2", "parse"},
	{"parse.__part.3", "parse"},
	{"parse.1.if.then", "parse"},
	{"_ZN4shop4openEv.resume", "shop::open"},
	{"parse.partial", "parse.partial"},
	{"_Znwm", "operator new"},
	{"_Z", "_Z"},
	{"_ZNK4shop6BasketIiE5totalEi.part.0", "shop::Basket<int>::total"},
	{"_ZN4shop4nameB5cxx11Ev", "shop::name"},
	{"_ZN4shop3maxIiEET_S1_S1_", "shop::max<int>"},
	{"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42",
	 "core::ptr::drop_in_place<u8>"},
	{"_ZN4shop13gr$uf6$$udf$e17h0123456789abcdefE", "shop::gr\u00f6\u00dfe"},
	{"_ZN41_$LT$a..$u65e5$..part$u20$as$u20$b..C$GT$3run17h0123456789abcdefE.cold",
	 "<a::\u65e5::part as b::C>::run"},
	{"_ZN4shop4$u$$17h0123456789abcdefE", "shop::$u$$"},
	{"_RNvCs1234_4shopu9gre_6ka8i", "shop::gr\u00f6\u00dfe"},
	{"_RNvNtCs1234_5names4shop4open", "names::shop::open"},
	{"_RNvNtCs1FGabc_5names9CFGWalker4open", "names::CFGWalker::open"},
};

START_TEST(symbols_become_names)
{
	for (size_t i = 0; i < COUNT_OF(known_names); i++) {
		AUTO_FREE char *name = function_name_of(known_names[i].symbol);
		ck_assert_str_eq(name, known_names[i].name);
	}
}

static char *repeated(const char *before, const char *part, int count, const char *after)
{
	char *text = xcalloc(strlen(before) + strlen(part) * count + strlen(after) + 1, 1);
	char *end = stpcpy(text, before);
	for (int i = 0; i < count; i++)
		end = stpcpy(end, part);
	stpcpy(end, after);
	return text;
}

START_TEST(long_symbols_are_demangled)
{
	AUTO_FREE char *symbol = repeated("_ZN", "4shop", 300, "Ev");
	AUTO_FREE char *expected = repeated("shop", "::shop", 299, "");
	AUTO_FREE char *name = function_name_of(symbol);
	ck_assert_str_eq(name, expected);
}

START_TEST(hostile_symbols_cost_little)
{
	/* Each pair is made of two of the pair before. */
	char doubling[512] = "_Z1fI1pIiiE";
	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		sprintf(strchr(doubling, '\0'), "S0_IS%c_S%c_E", *id, *id);
	stpcpy(strchr(doubling, '\0'), "Evv");
	AUTO_FREE char *name = function_name_of(doubling);
	ck_assert_uint_eq(strlen(name), MAX_NAME_LENGTH);
	ck_assert_str_eq(name + MAX_NAME_LENGTH - 3, "...");

	AUTO_FREE char *deep = repeated("_Z1fI", "P", 100000, "iEvv");
	const char *const refused[] = {deep, "_RNvC1a1bINvC1a1cFGzzzzzzzzzz_EuE"};
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		AUTO_FREE char *unchanged = function_name_of(refused[i]);
		ck_assert_int_eq(strncmp(unchanged, refused[i], MAX_NAME_LENGTH), 0);
	}
}

START_TEST(mutated_symbols_have_names)
{
	static const char letters[] = "0123456789_.$@BCEFGIJKLMNORSTXYZabdilpsv";
	struct random random = {1};
	for (int round = 0; round < 20000; round++) {
		AUTO_FREE char *symbol = xstrdup(known_names[round % COUNT_OF(known_names)].symbol);
		for (int i = 0; i < 3; i++)
			symbol[random_below(&random, strlen(symbol))] =
				letters[random_below(&random, strlen(letters))];
		AUTO_FREE char *name = function_name_of(symbol);
		if (*name == '\0')
			ck_abort_msg("no name for %s", symbol);
	}
}

START_TEST(paths_are_joined_and_tidied)
{
	static const char *const cases[][3] = {
		{"/src/build", "../lib//./a.c", "/src/lib/a.c"},
		{"/src", "/usr/include/../include/a.h", "/usr/include/a.h"},
		{"./csu", "../sysdeps/a.c", "sysdeps/a.c"},
		{".", "../../a.c", "../../a.c"},
		{NULL, "a.c", "a.c"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *path = path_join(cases[i][0], cases[i][1]);
		ck_assert_str_eq(path, cases[i][2]);
	}
}

START_TEST(the_innermost_span_is_found)
{
	AUTO(spans_deinit) struct spans spans = {0};
	spans_add(&spans, 50, 60, 3);
	spans_add(&spans, 20, 30, 2);
	spans_add(&spans, 10, 40, 1);
	spans_sort(&spans);
	ck_assert_ptr_null(spans_find(&spans, 9));
	ck_assert_uint_eq(spans_find(&spans, 20)->value, 2);
	ck_assert_uint_eq(spans_find(&spans, 30)->value, 1);
	ck_assert_ptr_null(spans_find(&spans, 40));
	ck_assert_uint_eq(spans_find(&spans, 59)->value, 3);
}

START_TEST(trimming_forgets_only_unused_images)
{
	struct symbolizer *symbolizer = symbolizer_create(false);
	struct image *image = image_from_bytes(NULL, 0, "/nowhere", getpid());
	const struct source_location *locations;
	symbolizer_describe(symbolizer, image, 0, &locations);
	symbolizer_trim(symbolizer);
	ck_assert(image_is_shared(image));
	symbolizer_trim(symbolizer);
	ck_assert(!image_is_shared(image));
	symbolizer_destroy(symbolizer);
	image_release(image);
}

START_TEST(a_program_shows_the_symbols_that_it_does_not_export)
{
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
	struct image *image = image_from_file(fd, 0, "/unit-tests", getpid());
	ck_assert(image_shows_symbol(image, "image_shows_symbol"));
	ck_assert(!image_shows_symbol(image, "Perl_runops_standard"));
	image_release(image);
}

START_TEST(no_descriptor_stays_open)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	struct image *image = image_from_file(fd, 0, "/unit-tests", getpid());
	close(fd);
	uint64_t address;
	ck_assert(image_find_symbol(image, "main", &address, NULL));
	struct symbolizer *symbolizer = symbolizer_create(false);
	const struct source_location *locations;
	size_t count = symbolizer_describe(symbolizer, image, address, &locations);
	ck_assert_str_eq(locations[count - 1].function, "main");
	ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
	symbolizer_destroy(symbolizer);
	image_release(image);
}

UNIT_SUITE(names, symbols_become_names, long_symbols_are_demangled, hostile_symbols_cost_little,
	   mutated_symbols_have_names, paths_are_joined_and_tidied, the_innermost_span_is_found,
	   trimming_forgets_only_unused_images, a_program_shows_the_symbols_that_it_does_not_export,
	   no_descriptor_stays_open)
