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
#include <sys/stat.h>

static const struct {
	const char *symbol, *name;
} known_names[] = {
	{"main", "main"},
	{"memcpy@@GLIBC_2.14", "memcpy"},
	{"parse.constprop.0.isra.0.cold", "parse"},
	{"parse._omp_fn.0", "parse._omp_fn.0"},
	{"parse.partial", "parse.partial"},
	{"_Znwm", "operator new"},
	{"_Z", "_Z"},
	{"_ZNK4shop6BasketIiE5totalEi.part.0", "shop::Basket<int>::total"},
	{"_ZN4shop4nameB5cxx11Ev", "shop::name"},
	{"_ZN4shop3maxIiEET_S1_S1_", "shop::max<int>"},
	{"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42",
	 "core::ptr::drop_in_place<u8>"},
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

/* This process, as if it generated code. */
struct jit {
	char *path;
	struct image *image;
	struct symbolizer *symbolizer;
};

static void own_ids(pid_t pid, pid_t *inner_pid, uid_t *uid)
{
	*inner_pid = pid;
	*uid = geteuid();
}

static struct jit jit_start(void)
{
	struct jit jit = {xasprintf("/tmp/perf-%d.map", getpid()), image_for_jit(getpid(), own_ids),
			  symbolizer_create(false)};
	unlink(jit.path);
	return jit;
}

static void jit_end(struct jit *jit)
{
	symbolizer_destroy(jit->symbolizer);
	image_release(jit->image);
	unlink(jit->path);
	free(jit->path);
}

static void jit_write(const struct jit *jit, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(jit->path, "a");
	ck_assert_int_ge(fputs(text, file), 0);
}

static const char *jit_name(const struct jit *jit, uint64_t address)
{
	const struct source_location *locations;
	ck_assert_uint_eq(symbolizer_describe(jit->symbolizer, jit->image, address, &locations), 1);
	return locations->function;
}

START_TEST(a_jit_map_grows_and_overrides)
{
	AUTO(jit_end) struct jit jit = jit_start();
	ck_assert_str_eq(jit_name(&jit, 0x1000), "[jit]");
	jit_write(&jit, "1000 100 old code\n0x1040 0x10 ne");
	ck_assert_str_eq(jit_name(&jit, 0x1040), "old code");
	jit_write(&jit, "w\n");
	ck_assert_str_eq(jit_name(&jit, 0x1040), "new");
	ck_assert_str_eq(jit_name(&jit, 0x103f), "old code");
	ck_assert_str_eq(jit_name(&jit, 0x1050), "old code");
	ck_assert_str_eq(jit_name(&jit, 0x1100), "[jit]");

	ck_assert_int_eq(truncate(jit.path, 0), 0);
	jit_write(&jit, "2000 1 again\n");
	ck_assert_str_eq(jit_name(&jit, 0x1040), "[jit]");
	ck_assert_str_eq(jit_name(&jit, 0x2000), "again");
}

START_TEST(a_corrupt_jit_map_costs_only_its_bad_lines)
{
	AUTO(jit_end) struct jit jit = jit_start();
	struct random random = {2};
	AUTO_FREE char *noise = repeated("", "x", 200000, "\n");
	jit_write(&jit, noise);
	for (char *letter = noise; *letter != '\n'; letter++)
		*letter = "0123456789abcdef-x\xff\r     \n"[random_below(&random, 26)];
	jit_write(&jit, noise);
	jit_write(&jit, "ffffffffffffffff 10 wraps\n10\n10 10\n1000 10 good\n");
	ck_assert_int_eq(truncate(jit.path, INT64_C(1) << 34), 0);
	ck_assert_str_eq(jit_name(&jit, 0x1000), "good");
	ck_assert_str_eq(jit_name(&jit, UINT64_MAX), "[jit]");
}

START_TEST(a_jit_map_must_be_a_regular_file)
{
	AUTO(jit_end) struct jit jit = jit_start();
	AUTO_FREE char *elsewhere = xasprintf("%s.elsewhere", jit.path);
	jit_write(&jit, "1000 10 secret\n");
	ck_assert_int_eq(rename(jit.path, elsewhere), 0);
	ck_assert_int_eq(symlink(elsewhere, jit.path), 0);
	ck_assert_str_eq(jit_name(&jit, 0x1000), "[jit]");
	unlink(elsewhere);
	unlink(jit.path);
	ck_assert_int_eq(mkfifo(jit.path, 0600), 0);
	ck_assert_str_eq(jit_name(&jit, 0x1000), "[jit]");
}

/* No real process has so high a pid, so nothing else writes that map. */
enum { INNER_PID_OFFSET = 1 << 30, JIT_USER = 12345 };

static void contained_ids(pid_t pid, pid_t *inner_pid, uid_t *uid)
{
	*inner_pid = pid + INNER_PID_OFFSET;
	*uid = JIT_USER;
}

START_TEST(a_jit_map_is_found_by_inner_pid_and_checked_by_owner)
{
	AUTO(jit_end)
	struct jit jit = {xasprintf("/tmp/perf-%d.map", getpid() + INNER_PID_OFFSET),
			  image_for_jit(getpid(), contained_ids), symbolizer_create(false)};
	jit_write(&jit, "1000 10 ours\n");
	ck_assert_str_eq(jit_name(&jit, 0x1000), "ours");

	jit_write(&jit, "2000 10 theirs\n");
	if (chown(jit.path, JIT_USER + 1, -1) != 0) /* only root can give a file away */
		return;
	ck_assert_str_eq(jit_name(&jit, 0x2000), "[jit]");
	ck_assert_int_eq(chown(jit.path, JIT_USER, -1), 0);
	ck_assert_str_eq(jit_name(&jit, 0x2000), "theirs");
}
END_TEST

START_TEST(trimming_forgets_only_unused_images)
{
	AUTO(jit_end) struct jit jit = jit_start();
	jit_write(&jit, "1000 10 cached\n");
	ck_assert_str_eq(jit_name(&jit, 0x1000), "cached");
	unlink(jit.path);
	symbolizer_trim(jit.symbolizer);
	ck_assert_str_eq(jit_name(&jit, 0x1000), "cached");
	symbolizer_trim(jit.symbolizer);
	symbolizer_trim(jit.symbolizer);
	ck_assert_str_eq(jit_name(&jit, 0x1000), "[jit]");
}

START_TEST(no_descriptor_stays_open)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	struct image *image = image_from_file(fd, "/unit-tests", getpid());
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
	   a_jit_map_grows_and_overrides, a_corrupt_jit_map_costs_only_its_bad_lines,
	   a_jit_map_must_be_a_regular_file, a_jit_map_is_found_by_inner_pid_and_checked_by_owner,
	   trimming_forgets_only_unused_images, no_descriptor_stays_open)
