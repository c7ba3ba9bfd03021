#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/fit.h"
#include "top/compose.h"
#include "top/keys.h"

#include <locale.h>
#include <string.h>

enum { PID = 10, INTERVAL_USEC = 1000 };

/* A recording that the test feeds, and a panel that shows it. */
struct fixture {
	struct recent *recent;
	struct run run;
	struct window window;
	struct panel panel;
};

static void begin_run(struct fixture *fixture, enum mode mode)
{
	run_init(&fixture->run);
	fixture->run.mode = mode;
	fixture->run.interval_usec = INTERVAL_USEC;
	fixture->window = (struct window){0};
	ck_assert(sink_begin(recent_sink(fixture->recent), &fixture->run, NULL));
}

static void end_run(struct fixture *fixture)
{
	ck_assert(sink_end(recent_sink(fixture->recent), &fixture->run, NULL));
	run_deinit(&fixture->run);
	window_deinit(&fixture->window);
}

static void fixture_init(struct fixture *fixture, enum mode mode)
{
	fixture->recent = recent_create(&VIEW_OF_EVERYTHING);
	panel_init(&fixture->panel, mode, &VIEW_OF_EVERYTHING);
	begin_run(fixture, mode);
}

static void fixture_deinit(struct fixture *fixture)
{
	end_run(fixture);
	panel_deinit(&fixture->panel);
	recent_destroy(fixture->recent);
}

/* The names are separated by spaces, leaf first. */
static stack_id stack_of(struct fixture *fixture, const char *names)
{
	struct catalog *catalog = &fixture->run.catalog;
	AUTO_ARRAY ARRAY(frame_id) frames = {0};
	AUTO_FREE char *copy = xstrdup(names);
	for (char *rest = copy; rest;) {
		struct frame frame = {.function = catalog_add_string(catalog, strsep(&rest, " "))};
		array_push(&frames, catalog_add_frame(catalog, &frame));
	}
	return catalog_add_stack(catalog, (struct stack){frames.items, frames.count, false});
}

static void sample(struct fixture *fixture, int32_t tid, enum state state, const char *names,
		   uint64_t count)
{
	thread_id thread = run_add_thread(&fixture->run, PID, tid, "worker");
	struct activity activity = {thread, stack_of(fixture, names), .state = state};
	array_push(&fixture->window.entries, (struct window_entry){activity, count});
}

static void allocate(struct fixture *fixture, const char *names, struct heap_event event)
{
	event.thread = run_add_thread(&fixture->run, PID, PID, "worker");
	event.stack = stack_of(fixture, names);
	array_push(&fixture->window.heap, event);
}

static void pass(struct fixture *fixture, int64_t usec)
{
	int64_t end_usec = fixture->window.end_usec = fixture->window.start_usec + usec;
	ck_assert(sink_window(recent_sink(fixture->recent), &fixture->run, &fixture->window, NULL));
	window_clear(&fixture->window);
	fixture->window.start_usec = end_usec;
	panel_show(&fixture->panel, recent_summarize(fixture->recent));
}

static const char *name_of(const struct fixture *fixture, const struct top_row *row)
{
	const struct catalog *catalog = &fixture->panel.summary.slice->run.catalog;
	return place_of_frame(catalog, row->rank.frame, false).function;
}

static uint64_t amount_of(const struct fixture *fixture, const char *function, int column)
{
	array_for_each (row, &fixture->panel.rows)
		if (strcmp(name_of(fixture, row), function) == 0)
			return row->rank.amounts[column];
	return 0;
}

static void type(struct fixture *fixture, const char *keys)
{
	for (; *keys; keys++)
		press_key(&fixture->panel, *keys);
}

static void wait_on(struct fixture *fixture, entry_list *entries, const char *names,
		    const char *what, uint64_t count)
{
	struct activity activity = {run_add_thread(&fixture->run, PID, PID, "worker"),
				    stack_of(fixture, names), .state = STATE_WAITING,
				    .waits_on = catalog_add_string(&fixture->run.catalog, what)};
	array_push(entries, (struct window_entry){activity, count});
}

static const char *wait_of(const struct fixture *fixture, size_t row)
{
	return catalog_string(&fixture->panel.summary.slice->run.catalog,
			      fixture->panel.rows.items[row].waits_on);
}

START_TEST(waits_are_listed_and_do_not_split_a_function)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	wait_on(&fixture, &fixture.window.entries, "load", "pipe", 300);
	wait_on(&fixture, &fixture.window.entries, "load", "/data", 700);
	wait_on(&fixture, &fixture.window.tasks, "query", "timer", 5000);
	pass(&fixture, USEC_PER_SEC);
	ck_assert_uint_eq(fixture.panel.rows.count, 1);
	ck_assert_uint_eq(amount_of(&fixture, "load", self_column(MEASURE_WAITING)), USEC_PER_SEC);
	type(&fixture, "t");
	ck_assert_str_eq(wait_of(&fixture, 0), "/data");
	type(&fixture, "w");
	ck_assert_uint_eq(fixture.panel.rows.count, 2);
	ck_assert_str_eq(wait_of(&fixture, 0), "/data");
	type(&fixture, "/PIP");
	ck_assert_str_eq(wait_of(&fixture, 0), "pipe");
}
END_TEST

START_TEST(what_is_old_is_forgotten_with_its_names)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	for (int second = 0; second < 20; second++) {
		AUTO_FREE char *name = xasprintf("phase%d", second);
		sample(&fixture, PID, STATE_RUNNING, name, 1000);
		fixture.run.stats.totals[STAT_TICKS] += 900;
		pass(&fixture, USEC_PER_SEC);
	}
	const struct slice *slice = fixture.panel.summary.slice;
	ck_assert_int_eq(slice->duration_usec, RECENT_SPAN_USEC);
	ck_assert_uint_eq(slice->run.stats.totals[STAT_TICKS], 5 * 900);
	ck_assert_uint_eq(interner_count(&slice->run.catalog.frames), 5);
	ck_assert_uint_eq(amount_of(&fixture, "phase14", self_column(MEASURE_RUNNING)), 0);
	ck_assert_uint_eq(amount_of(&fixture, "phase15", self_column(MEASURE_RUNNING)),
			  USEC_PER_SEC);
}
END_TEST

START_TEST(a_summary_spans_runs_whose_ids_differ)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "work main", 30);
	fixture.run.stats.totals[STAT_STOPS] = 30;
	pass(&fixture, USEC_PER_SEC);
	end_run(&fixture);
	begin_run(&fixture, MODE_WALL);
	sample(&fixture, PID + 1, STATE_WAITING, "poll serve", 5);
	sample(&fixture, PID, STATE_RUNNING, "work main", 10);
	fixture.run.stats.totals[STAT_STOPS] = 10;
	pass(&fixture, USEC_PER_SEC);

	ck_assert_uint_eq(amount_of(&fixture, "work", self_column(MEASURE_RUNNING)), 40000);
	ck_assert_uint_eq(amount_of(&fixture, "serve", total_column(MEASURE_WAITING)), 5000);
	ck_assert_uint_eq(fixture.panel.summary.slice->run.stats.totals[STAT_STOPS], 40);
}
END_TEST

START_TEST(callers_add_up_despite_recursion)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "walk walk walk parse load main", 6);
	sample(&fixture, PID, STATE_RUNNING, "emit walk parse load reload", 2);
	sample(&fixture, PID, STATE_RUNNING, "walk print main", 1);
	pass(&fixture, USEC_PER_SEC);
	ck_assert_uint_eq(amount_of(&fixture, "walk", total_column(MEASURE_RUNNING)), 9000);

	struct panel *panel = &fixture.panel;
	AUTO_ARRAY top_row_list callers = caller_rows(panel->summary.slice, &panel->query,
						      panel_selection(panel)->rank.frame);
	ck_assert_uint_eq(callers.count, 2);
	ck_assert_str_eq(name_of(&fixture, &callers.items[0]), "parse");
	ck_assert_uint_eq(callers.items[0].rank.amounts[self_column(MEASURE_RUNNING)], 6000);
	ck_assert_uint_eq(callers.items[0].rank.amounts[total_column(MEASURE_RUNNING)], 8000);
	ck_assert_uint_eq(callers.items[0].chain.depth, 2);
}
END_TEST

START_TEST(live_blocks_outlast_a_reset_and_a_rotation)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_HEAP);
	allocate(&fixture, "leak", (struct heap_event){.id = 1, .bytes = 100});
	allocate(&fixture, "churn", (struct heap_event){.id = 2, .bytes = 70});
	array_push(&fixture.window.heap, (struct heap_event){.id = 2, .is_free = true});
	pass(&fixture, USEC_PER_SEC);
	ck_assert_uint_eq(amount_of(&fixture, "churn", self_column(MEASURE_LIVE)), 0);
	ck_assert_uint_eq(amount_of(&fixture, "churn", self_column(MEASURE_ALLOCATED)), 70);

	recent_reset(fixture.recent);
	end_run(&fixture);
	begin_run(&fixture, MODE_HEAP);
	allocate(&fixture, "leak", (struct heap_event){.id = 1, .bytes = 100, .carried = true});
	pass(&fixture, USEC_PER_SEC);
	ck_assert_uint_eq(fixture.panel.rows.count, 1);
	ck_assert_uint_eq(amount_of(&fixture, "leak", self_column(MEASURE_LIVE)), 100);
	ck_assert_uint_eq(amount_of(&fixture, "leak", self_column(MEASURE_ALLOCATED)), 0);
}
END_TEST

START_TEST(the_selection_follows_its_function)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "first", 9);
	sample(&fixture, PID, STATE_RUNNING, "second", 5);
	pass(&fixture, USEC_PER_SEC);
	type(&fixture, "jjj");
	sample(&fixture, PID, STATE_RUNNING, "newcomer", 20);
	pass(&fixture, USEC_PER_SEC);
	ck_assert_uint_eq(fixture.panel.selected, 2);
	ck_assert_str_eq(name_of(&fixture, panel_selection(&fixture.panel)), "second");

	type(&fixture, "/FIRq");
	ck_assert_ptr_null(panel_selection(&fixture.panel));
	type(&fixture, "\b\n");
	ck_assert_str_eq(name_of(&fixture, panel_selection(&fixture.panel)), "first");
}
END_TEST

/* The whole screen as one new string. */
static char *screen_of(struct fixture *fixture)
{
	AUTO(text_grid_deinit) struct text_grid grid = {.width = 100};
	compose_screen(&grid, 24, &fixture->panel, &(struct screen_status){0});
	char *text = xstrdup("");
	array_for_each (line, &grid.lines) {
		AUTO_FREE char *start = text;
		text = xasprintf("%s%s\n", start, line->text);
	}
	return text;
}

static void assert_shows(struct fixture *fixture, const char *text, bool wanted)
{
	AUTO_FREE char *screen = screen_of(fixture);
	ck_assert_msg((strstr(screen, text) != NULL) == wanted, "'%s' in:\n%s", text, screen);
}

static void sample_queued(struct fixture *fixture, const char *names, uint64_t count)
{
	sample(fixture, PID, STATE_RUNNING, names, count);
	fixture->window.entries.items[fixture->window.entries.count - 1].activity.queued = true;
}

START_TEST(queued_time_stands_apart_while_it_matters)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "work main", 127);
	sample_queued(&fixture, "clock_nanosleep main", 1763);
	sample(&fixture, PID, STATE_WAITING, "clock_nanosleep main", 110);
	pass(&fixture, 2 * USEC_PER_SEC);
	ck_assert_uint_eq(amount_of(&fixture, "main", total_column(MEASURE_RUNNING)), 127000);
	assert_shows(&fixture, "On CPU 6.3%   Waiting 5.5%   Queued 88.2%", true);
	assert_shows(&fixture, "Starved of CPU: queued for 1.76 s", true);
	type(&fixture, "ssss");
	ck_assert_int_eq(fixture.panel.query.sort_column, self_column(MEASURE_QUEUED));
	ck_assert_str_eq(name_of(&fixture, panel_selection(&fixture.panel)), "clock_nanosleep");
	type(&fixture, "ss");

	sample(&fixture, PID, STATE_RUNNING, "work main", 4990);
	sample_queued(&fixture, "work main", 10);
	pass(&fixture, RECENT_SPAN_USEC);
	assert_shows(&fixture, "Running 99.8%", true);
	assert_shows(&fixture, "Queued", false);
	assert_shows(&fixture, "Starved", false);
}
END_TEST

START_TEST(warnings_from_the_stats_pass_with_their_cause)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_CPU);
	uint64_t *totals = fixture.run.stats.totals;
	totals[STAT_USER_USEC] = totals[STAT_QUEUED_USEC] = totals[STAT_THROTTLED_USEC] = 500000;
	totals[STAT_THROTTLED_PERIODS] = 10;
	pass(&fixture, USEC_PER_SEC);
	assert_shows(&fixture, "Starved of CPU: queued for 500 ms, 50.0%", true);
	assert_shows(&fixture, "Throttled: a cgroup reached its CPU limit in 10 periods", true);
	pass(&fixture, RECENT_SPAN_USEC);
	assert_shows(&fixture, "Starved", false);
	assert_shows(&fixture, "Throttled", false);
}
END_TEST

START_TEST(the_share_of_thousands_of_threads_fits_its_column)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	for (int32_t tid = PID; tid < PID + 5000; tid++)
		sample(&fixture, tid, STATE_WAITING, "poll", 1000);
	pass(&fixture, USEC_PER_SEC);
	assert_shows(&fixture, "-  500000%  500000%  poll", true);
}
END_TEST

static void set_title(struct fixture *fixture, const char *title)
{
	AUTO(run_process_deinit) struct run_process process = {.pid = PID};
	word_list_add(&process.command, title);
	run_add_process(&fixture->run, &process);
}

START_TEST(with_no_single_target_a_thread_names_its_process)
{
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_CPU);
	set_title(&fixture, "db: starting");
	sample(&fixture, PID + 1, STATE_RUNNING, "scan", 5);
	pass(&fixture, USEC_PER_SEC);
	set_title(&fixture, "db: SELECT");
	sample(&fixture, PID + 1, STATE_RUNNING, "scan", 5);
	pass(&fixture, USEC_PER_SEC);
	type(&fixture, "t/select\n");
	assert_shows(&fixture, "10      11      worker of db: SELECT", true);
}
END_TEST

static void check_fit(struct panel *panel, int width, size_t height)
{
	struct screen_status status = {"a notice \033[2J that is longer than a narrow line",
				       "out.html", 1};
	AUTO(text_grid_deinit) struct text_grid grid = {.width = width};
	compose_screen(&grid, height, panel, &status);
	ck_assert_uint_eq(grid.lines.count, height);
	bool fits = true, shows_selection = panel->shows_help;
	array_for_each (line, &grid.lines) {
		fits &= text_width(line->text) <= width && !strpbrk(line->text, "\033\n\t");
		shows_selection |= line->style == STYLE_SELECTED;
	}
	ck_assert_msg(fits && shows_selection, "at %d x %zu", width, height);
}

START_TEST(every_view_fits_every_size)
{
	static const char *const views[] = {"j", "w", "t", "\n", "?"};
	setlocale(LC_CTYPE, "C.UTF-8");
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "計算する関数の長い名前 red\033[31m\n main", 9);
	sample(&fixture, PID + 1, STATE_WAITING, "std::vector<int>::push_back(int) main", 5);
	if (_i)
		sample_queued(&fixture, "main", 900);
	pass(&fixture, USEC_PER_SEC);
	for (size_t view = 0; view < COUNT_OF(views); view++) {
		type(&fixture, views[view]);
		for (int width = 1; width < 100; width += 7)
			for (size_t height = 1; height < 24; height++)
				check_fit(&fixture.panel, width, height);
	}
}
END_TEST

UNIT_LOOP(every_view_fits_every_size, 2)

UNIT_SUITE(top, the_share_of_thousands_of_threads_fits_its_column,
	   waits_are_listed_and_do_not_split_a_function, what_is_old_is_forgotten_with_its_names,
	   a_summary_spans_runs_whose_ids_differ, callers_add_up_despite_recursion,
	   live_blocks_outlast_a_reset_and_a_rotation, the_selection_follows_its_function,
	   queued_time_stands_apart_while_it_matters, warnings_from_the_stats_pass_with_their_cause,
	   with_no_single_target_a_thread_names_its_process)
