#include "image/perf_map.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "image/jit_lines.h"
#include "unit.h"

#include <string.h>

/* No real process has so high a pid, so nothing else writes that map. */
enum { INNER_PID_OFFSET = 1 << 30, JIT_USER = 12345 };

#define NOW UINT64_MAX

/* This process, as if it generated code in a pid namespace. */
struct jit {
	char *path;
	struct perf_map *map;
	struct interner refusals;
};

static struct jit jit_start(void)
{
	pid_t inner_pid = getpid() + INNER_PID_OFFSET;
	struct jit jit = {.path = xasprintf("/tmp/perf-%d.map", inner_pid),
			  .map = perf_map_create(getpid(), inner_pid, "use the flag")};
	unlink(jit.path);
	return jit;
}

static void jit_end(struct jit *jit)
{
	perf_map_release(jit->map);
	interner_deinit(&jit->refusals);
	unlink(jit->path);
	free(jit->path);
}

/* Returns the size of the file. */
static uint64_t jit_write(const struct jit *jit, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(jit->path, "a");
	ck_assert_int_ge(fputs(text, file), 0);
	return (uint64_t)ftell(file);
}

static const char *name_at(struct jit *jit, uint64_t address, uint64_t size)
{
	perf_map_update(jit->map, &jit->refusals);
	return perf_map_find(jit->map, address, size) ?: "none";
}

START_TEST(a_map_grows_and_overrides)
{
	AUTO(jit_end) struct jit jit = jit_start();
	ck_assert_str_eq(name_at(&jit, 0x1000, NOW), "none");
	ck_assert_ptr_nonnull(strstr(perf_map_explain(jit.map), "use the flag"));
	jit_write(&jit, "1000 100 old code\r\n0x1040 0x10 ne");
	ck_assert_str_eq(name_at(&jit, 0x1040, NOW), "old code");
	jit_write(&jit, "w\n");
	ck_assert_str_eq(name_at(&jit, 0x1040, NOW), "new");
	ck_assert_str_eq(name_at(&jit, 0x103f, NOW), "old code");
	ck_assert_str_eq(name_at(&jit, 0x1050, NOW), "old code");
	ck_assert_str_eq(name_at(&jit, 0x1100, NOW), "none");
	ck_assert_ptr_nonnull(strstr(perf_map_explain(jit.map), "does not list"));
	unlink(jit.path);
	ck_assert_str_eq(name_at(&jit, 0x1040, NOW), "new");
}

START_TEST(a_name_belongs_to_a_time)
{
	AUTO(jit_end) struct jit jit = jit_start();
	uint64_t first = jit_write(&jit, "1000 10 first\n");
	uint64_t second = jit_write(&jit, "0 100000000 second\n");
	jit_write(&jit, "1008 10 third\n");
	ck_assert_str_eq(name_at(&jit, 0x1008, NOW), "third");
	ck_assert_str_eq(name_at(&jit, 0x1008, second), "second");
	ck_assert_str_eq(name_at(&jit, 0x1008, first), "first");
	ck_assert_str_eq(name_at(&jit, 0x1008, 0), "first");
	ck_assert_str_eq(name_at(&jit, 0x1010, first), "second");
}

START_TEST(a_map_may_grow_while_its_process_lives)
{
	AUTO(jit_end) struct jit jit = jit_start();
	ck_assert(perf_map_may_grow(jit.map));
	struct perf_map *ended = perf_map_create(INNER_PID_OFFSET, 1, "");
	ck_assert(!perf_map_may_grow(ended));
	perf_map_release(ended);
}

START_TEST(a_map_may_be_written_anew)
{
	AUTO(jit_end) struct jit jit = jit_start();
	const char *const versions[] = {"1000 1 one\n2000 1 gone\n", "1000 1 two\n",
					"1000 1 three, which is longer\n"};
	const char *const names[] = {"one", "two", "three, which is longer"};
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		ck_assert(i == 0 || truncate(jit.path, 0) == 0);
		jit_write(&jit, versions[i]);
		ck_assert_str_eq(name_at(&jit, 0x1000, NOW), names[i]);
	}
	ck_assert_str_eq(name_at(&jit, 0x2000, NOW), "none");
}

START_TEST(lookups_agree_with_a_plain_search)
{
	struct random random = {1};
	AUTO(jit_lines_deinit) struct jit_lines lines = {0};
	for (uint64_t i = 0; i < 300; i++) {
		char name[16];
		snprintf(name, sizeof name, "%d", (int)i);
		uint64_t start = random_below(&random, 1 << 22);
		uint64_t size = 1 + random_below(&random, UINT64_C(1) << random_below(&random, 22));
		jit_lines_add(&lines, (struct jit_line){start, start + size, i, name});
	}
	for (int round = 0; round < 5000; round++) {
		uint64_t address = random_below(&random, 1 << 22),
			 time = random_below(&random, 301);
		const char *expected = NULL;
		array_for_each (line, &lines.list)
			if (line->start <= address && address < line->end &&
			    (line->position < time || !expected))
				expected = line->name;
		if (jit_lines_find(&lines, address, time) != expected)
			ck_abort_msg("round %d", round);
	}
}

START_TEST(a_corrupt_map_costs_only_its_bad_lines)
{
	enum { NOISE_BYTES = 200000 };
	AUTO(jit_end) struct jit jit = jit_start();
	struct random random = {2};
	AUTO_FREE char *noise = memset(xcalloc(NOISE_BYTES + 2, 1), 'x', NOISE_BYTES);
	noise[NOISE_BYTES] = '\n';
	jit_write(&jit, noise);
	for (size_t i = 0; i < NOISE_BYTES; i++)
		noise[i] = "0123456789abcdef-x\xff\r     \n"[random_below(&random, 26)];
	jit_write(&jit, noise);
	jit_write(&jit, "ffffffffffffffff 10 wraps\n10\n10 10\n1000 10 good\n");
	ck_assert_int_eq(truncate(jit.path, INT64_C(1) << 34), 0);
	ck_assert_str_eq(name_at(&jit, 0x1000, NOW), "good");
	ck_assert_str_eq(name_at(&jit, UINT64_MAX, NOW), "none");
}

START_TEST(a_map_must_be_a_regular_file)
{
	AUTO(jit_end) struct jit jit = jit_start();
	AUTO_FREE char *elsewhere = xasprintf("%s.elsewhere", jit.path);
	jit_write(&jit, "1000 10 secret\n");
	ck_assert_int_eq(rename(jit.path, elsewhere), 0);
	ck_assert_int_eq(symlink(elsewhere, jit.path), 0);
	ck_assert_str_eq(name_at(&jit, 0x1000, NOW), "none");
	unlink(elsewhere);
	unlink(jit.path);
	ck_assert_int_eq(mkfifo(jit.path, 0600), 0);
	ck_assert_str_eq(name_at(&jit, 0x1000, NOW), "none");
	ck_assert_uint_eq(interner_count(&jit.refusals), 1);
}

START_TEST(a_map_is_checked_by_its_owner)
{
	AUTO(jit_end) struct jit jit = jit_start();
	jit_write(&jit, "1000 10 ours\n");
	ck_assert_str_eq(name_at(&jit, 0x1000, NOW), "ours");

	jit_write(&jit, "2000 10 theirs\n");
	if (chown(jit.path, JIT_USER, -1) != 0) /* only root can give a file away */
		return;
	ck_assert_str_eq(name_at(&jit, 0x2000, NOW), "none"); /* its user is not known */
	perf_map_set_owner(jit.map, JIT_USER + 1);
	ck_assert_str_eq(name_at(&jit, 0x2000, NOW), "none");
	ck_assert_ptr_nonnull(strstr(perf_map_explain(jit.map), "passed over"));
	perf_map_set_owner(jit.map, JIT_USER);
	perf_map_set_owner(jit.map, UNKNOWN_UID); /* as when the process has ended */
	ck_assert_str_eq(name_at(&jit, 0x2000, NOW), "theirs");
}
END_TEST

UNIT_SUITE(perf_map, a_map_grows_and_overrides, a_name_belongs_to_a_time,
	   a_map_may_grow_while_its_process_lives, a_map_may_be_written_anew,
	   lookups_agree_with_a_plain_search, a_corrupt_map_costs_only_its_bad_lines,
	   a_map_must_be_a_regular_file, a_map_is_checked_by_its_owner)
