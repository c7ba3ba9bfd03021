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
	struct activity activity = {thread, stack_of(fixture, names), state, 0};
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
	static const char *const views[] = {"j", "t", "\n", "?"};
	setlocale(LC_CTYPE, "C.UTF-8");
	AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, MODE_WALL);
	sample(&fixture, PID, STATE_RUNNING, "計算する関数の長い名前 red\033[31m\n main", 9);
	sample(&fixture, PID + 1, STATE_WAITING, "std::vector<int>::push_back(int) main", 5);
	pass(&fixture, USEC_PER_SEC);
	for (size_t view = 0; view < COUNT_OF(views); view++) {
		type(&fixture, views[view]);
		for (int width = 1; width < 100; width += 7)
			for (size_t height = 1; height < 24; height++)
				check_fit(&fixture.panel, width, height);
	}
}
END_TEST

UNIT_SUITE(top, what_is_old_is_forgotten_with_its_names, a_summary_spans_runs_whose_ids_differ,
	   callers_add_up_despite_recursion, live_blocks_outlast_a_reset_and_a_rotation,
	   the_selection_follows_its_function, every_view_fits_every_size)
