#include "unit.h"

#include "analysis/heap_usage.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/random.h"
#include "cli/quantity.h"
#include "export/text/dump.h"
#include "export/text/fit.h"
#include "export/text/number_format.h"

enum { SITES = 3, BLOCKS = 24, LAST_USEC = 40 };

static int64_t time_of(const char *text)
{
	int64_t usec;
	return parse_time(text, USEC_PER_SEC, &usec) ? usec : -1;
}

static int64_t bytes_of(const char *text)
{
	int64_t bytes;
	return parse_bytes(text, &bytes) ? bytes : -1;
}

START_TEST(quantities_are_exact_and_strict)
{
	ck_assert_int_eq(time_of("0.1"), 100000);
	ck_assert_int_eq(time_of(".5ms"), 500);
	ck_assert_int_eq(time_of("7us"), 7);
	ck_assert_int_eq(time_of("1.5m"), 90 * USEC_PER_SEC);
	ck_assert_int_eq(time_of("0.33333333333333333333333h"), 1200 * USEC_PER_SEC);
	ck_assert_int_eq(time_of("10S"), 10 * USEC_PER_SEC);
	ck_assert_int_eq(time_of("1min"), 60 * USEC_PER_SEC);
	ck_assert_int_eq(time_of("1h1m30.5s"), 3690500000);
	int64_t usec;
	ck_assert(parse_frequency("100Hz", &usec) && usec == 10000);
	ck_assert(parse_frequency("2.5khz", &usec) && usec == 400);
	ck_assert(!parse_frequency("0Hz", &usec) && !parse_frequency("100", &usec));
	ck_assert_int_eq(bytes_of("512k"), 512 << 10);
	ck_assert_int_eq(bytes_of("1.5MiB"), 3 << 19);
	ck_assert_int_eq(bytes_of("1.5"), -1);

	const char *const refused[] = {
		"",	".",	 "s",	 "-1",	 "+1",	  " 1",	 "1 s",
		"1e3",	"0x10",	 "1,5",	 "inf",	 "1.2.3", "1kk", "9007199254740992",
		"1m30", "30s1m", "1s1s", "100Hz"};
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		ck_assert_msg(time_of(refused[i]) == -1, "%s", refused[i]);
		ck_assert_msg(bytes_of(refused[i]) == -1, "%s", refused[i]);
	}
}
END_TEST

static void assert_text(struct number_text number, const char *expected)
{
	ck_assert_str_eq(number.text, expected);
}

START_TEST(numbers_change_unit_where_they_round_up)
{
	assert_text(as_time(999), "999 us");
	assert_text(as_time(9999), "10.0 ms");
	assert_text(as_time(999600), "1.00 s");
	assert_text(as_bytes((1 << 20) - 1), "1.00 MiB");
	assert_text(as_count(UINT64_MAX), "18,446,744,073,709,551,615");
	assert_text(as_share(1, 1000000), "<0.1%");
}
END_TEST

static void assert_fits(const char *name, int width, const char *expected)
{
	AUTO_FREE char *fitted = fit_function(name, width);
	ck_assert_str_eq(fitted, expected);
}

START_TEST(a_long_name_keeps_what_tells_it_apart)
{
	assert_fits("std::map<int, std::pair<a, b>>::find(int)", 20, "std::map<>::find()");
	assert_fits("one::two::three::four", 14, "...three::four");
	assert_fits("<Vec<T> as Drop>::drop", 21, "<Vec<> as Drop>::drop");
	assert_fits("ns::operator<(a, b)", 18, "...operator<(a, b)");
	assert_fits("one::two::three::four", 13, "...four");
	assert_fits("std::operator< <char, long>", 20, "std::operator< <>");
	assert_fits("less::operator()<int, int>", 20, "less::operator()<>");
	assert_fits("sqlite3VdbeExec", 10, "sqlite3...");
}
END_TEST

struct test_block {
	int64_t from, to;
	stack_id site;
	uint64_t bytes;
};

/* Site 0 stands for all. */
static uint64_t held_at(const struct test_block blocks[], int64_t usec, stack_id site)
{
	uint64_t bytes = 0;
	for (const struct test_block *block = blocks; block < blocks + BLOCKS; block++)
		if (block->from <= usec && usec < block->to && (!site || block->site == site))
			bytes += block->bytes;
	return bytes;
}

static void replay(struct heap_usage *usage, const struct test_block blocks[])
{
	for (int64_t usec = 0; usec <= LAST_USEC; usec++) {
		for (uint64_t i = 0; i < BLOCKS; i++) {
			struct heap_event event = {usec, i + 1, .stack = blocks[i].site,
						   .bytes = blocks[i].bytes};
			if (blocks[i].from == usec)
				heap_usage_add(usage, &event);
			event.is_free = true;
			if (blocks[i].to == usec)
				heap_usage_add(usage, &event);
		}
	}
	heap_usage_close(usage);
}

static void check_random_heap(struct random *random)
{
	struct test_block blocks[BLOCKS];
	for (struct test_block *block = blocks; block < blocks + BLOCKS; block++) {
		block->from = (int64_t)random_below(random, LAST_USEC);
		block->to = block->from + (int64_t)random_below(random, LAST_USEC / 2);
		block->site = 1 + (stack_id)random_below(random, SITES);
		block->bytes = 1 + random_below(random, 4);
	}
	struct view view = VIEW_OF_EVERYTHING;
	view.from_usec = (int64_t)random_below(random, LAST_USEC);
	view.to_usec = view.from_usec + 1 +
		       (int64_t)random_below(random, (uint64_t)(LAST_USEC - view.from_usec));
	int64_t peak = view.from_usec;
	for (int64_t usec = peak; usec < view.to_usec; usec++)
		if (held_at(blocks, usec, 0) > held_at(blocks, peak, 0))
			peak = usec;

	AUTO(heap_usage_deinit) struct heap_usage usage;
	heap_usage_init(&usage, &view, NULL);
	replay(&usage, blocks);
	ck_assert_uint_eq(usage.peak_bytes, held_at(blocks, peak, 0));
	for (uint32_t row = 1; row <= table_count(&usage.sites); row++) {
		const struct heap_site *site = table_key(&usage.sites, row);
		ck_assert_uint_eq(heap_usage_cost(&usage, row, HEAP_AT_PEAK).amount,
				  held_at(blocks, peak, site->stack));
		ck_assert_uint_eq(heap_usage_cost(&usage, row, HEAP_LIVE).amount,
				  held_at(blocks, view.to_usec - 1, site->stack));
	}
}

START_TEST(heap_usage_agrees_with_a_search_of_every_instant)
{
	struct random random = {1};
	for (int round = 0; round < 2000; round++)
		check_random_heap(&random);
}
END_TEST

static frame_id add_frame(struct catalog *catalog, const char *function, const char *path,
			  const char *language)
{
	struct frame frame = {catalog_add_string(catalog, function),
			      catalog_add_string(catalog, path),
			      .language = catalog_add_language(catalog, language)};
	return catalog_add_frame(catalog, &frame);
}

START_TEST(a_dump_shows_cgroups_the_queue_and_the_kernel)
{
	AUTO(run_deinit) struct run run;
	run_init(&run);
	AUTO(window_deinit) struct window window = {0};
	frame_id frames[] = {add_frame(&run.catalog, "ext4_sync", "[ext4]", "kernel"),
			     add_frame(&run.catalog, "vfs_fsync", "[kernel]", "kernel"),
			     add_frame(&run.catalog, "fsync", "libc.so.6", "native")};
	stack_id stack =
		catalog_add_stack(&run.catalog, (struct stack){frames, COUNT_OF(frames), false});
	for (int32_t pid = 1; pid <= 2; pid++) {
		run_add_process(&run,
				&(struct run_process){pid, .cgroup = pid == 1 ? "/a" : "/b\033"});
		struct activity activity = {run_add_thread(&run, pid, pid, "db"), stack,
					    .queued = pid == 2};
		array_push(&window.entries, (struct window_entry){activity, 1});
	}

	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	write_dump(file, &run, &window);
	fclose(file);
	ck_assert_str_eq(strstr(text, "Process 2"), "Process 2, 1 thread:\n"
						    "  in cgroup /b?\n\n"
						    "Thread 2 (db): queued for a CPU\n"
						    "  #0   ext4_sync  in [ext4] (kernel)\n"
						    "  #1   vfs_fsync  in [kernel]\n"
						    "  #2   fsync  in libc.so.6\n");
}
END_TEST

UNIT_SUITE(export, a_dump_shows_cgroups_the_queue_and_the_kernel, quantities_are_exact_and_strict,
	   numbers_change_unit_where_they_round_up, a_long_name_keeps_what_tells_it_apart,
	   heap_usage_agrees_with_a_search_of_every_instant)
