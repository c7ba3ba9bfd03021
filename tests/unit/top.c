#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/fit.h"
#include "top/compose.h"
#include "top/keys.h"

#include <locale.h>
#include <string.h>

enum { PID = 10, INTERVAL_USEC = 1000 };

/* A recording that is fed by hand, and a panel that looks at it. */
struct scene {
	struct recent *recent;
	struct run run;
	struct window window;
	struct panel panel;
};

static void begin_run(struct scene *scene, enum mode mode)
{
	run_init(&scene->run);
	scene->run.mode = mode;
	scene->run.interval_usec = INTERVAL_USEC;
	scene->window = (struct window){0};
	ck_assert(sink_begin(recent_sink(scene->recent), &scene->run, NULL));
}

static void end_run(struct scene *scene)
{
	ck_assert(sink_end(recent_sink(scene->recent), &scene->run, NULL));
	run_deinit(&scene->run);
	window_deinit(&scene->window);
}

static void scene_init(struct scene *scene, enum mode mode)
{
	scene->recent = recent_create(&VIEW_OF_EVERYTHING);
	panel_init(&scene->panel, mode, &VIEW_OF_EVERYTHING);
	begin_run(scene, mode);
}

static void scene_deinit(struct scene *scene)
{
	end_run(scene);
	panel_deinit(&scene->panel);
	recent_destroy(scene->recent);
}

/* The names are separated by spaces, leaf first. */
static stack_id stack_of(struct scene *scene, const char *names)
{
	struct catalog *catalog = &scene->run.catalog;
	AUTO_ARRAY ARRAY(frame_id) frames = {0};
	AUTO_FREE char *copy = xstrdup(names);
	for (char *rest = copy; rest;) {
		struct frame frame = {.function = catalog_add_string(catalog, strsep(&rest, " "))};
		array_push(&frames, catalog_add_frame(catalog, &frame));
	}
	return catalog_add_stack(catalog, (struct stack){frames.items, frames.count, false});
}

static void sample(struct scene *scene, int32_t tid, enum state state, const char *names,
		   uint64_t count)
{
	thread_id thread = run_add_thread(&scene->run, PID, tid, "worker");
	struct activity activity = {thread, stack_of(scene, names), state, 0};
	array_push(&scene->window.entries, (struct window_entry){activity, count});
}

static void allocate(struct scene *scene, const char *names, struct heap_event event)
{
	event.thread = run_add_thread(&scene->run, PID, PID, "worker");
	event.stack = stack_of(scene, names);
	array_push(&scene->window.heap, event);
}

static void pass(struct scene *scene, int64_t usec)
{
	int64_t end_usec = scene->window.end_usec = scene->window.start_usec + usec;
	ck_assert(sink_window(recent_sink(scene->recent), &scene->run, &scene->window, NULL));
	window_clear(&scene->window);
	scene->window.start_usec = end_usec;
	panel_show(&scene->panel, recent_picture(scene->recent));
}

static const char *name_of(const struct scene *scene, const struct standing *standing)
{
	const struct catalog *catalog = &scene->panel.picture.slice->run.catalog;
	return place_of_frame(catalog, standing->frame, false).function;
}

static uint64_t amount_of(const struct scene *scene, const char *function, int column)
{
	array_for_each (standing, &scene->panel.standings)
		if (strcmp(name_of(scene, standing), function) == 0)
			return standing->amounts[column];
	return 0;
}

static void type(struct scene *scene, const char *keys)
{
	for (; *keys; keys++)
		press_key(&scene->panel, *keys);
}

START_TEST(what_is_old_is_forgotten_with_its_names)
{
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_WALL);
	for (int second = 0; second < 20; second++) {
		AUTO_FREE char *name = xasprintf("phase%d", second);
		sample(&scene, PID, STATE_RUNNING, name, 1000);
		scene.run.stats.totals[STAT_TICKS] += 900;
		pass(&scene, USEC_PER_SEC);
	}
	const struct slice *slice = scene.panel.picture.slice;
	ck_assert_int_eq(slice->duration_usec, RECENT_SPAN_USEC);
	ck_assert_uint_eq(slice->run.stats.totals[STAT_TICKS], 5 * 900);
	ck_assert_uint_eq(interner_count(&slice->run.catalog.frames), 5);
	ck_assert_uint_eq(amount_of(&scene, "phase14", self_column(MEASURE_RUNNING)), 0);
	ck_assert_uint_eq(amount_of(&scene, "phase15", self_column(MEASURE_RUNNING)), USEC_PER_SEC);
}
END_TEST

START_TEST(a_picture_spans_runs_whose_ids_differ)
{
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_WALL);
	sample(&scene, PID, STATE_RUNNING, "work main", 30);
	scene.run.stats.totals[STAT_STOPS] = 30;
	pass(&scene, USEC_PER_SEC);
	end_run(&scene);
	begin_run(&scene, MODE_WALL);
	sample(&scene, PID + 1, STATE_WAITING, "poll serve", 5);
	sample(&scene, PID, STATE_RUNNING, "work main", 10);
	scene.run.stats.totals[STAT_STOPS] = 10;
	pass(&scene, USEC_PER_SEC);

	ck_assert_uint_eq(amount_of(&scene, "work", self_column(MEASURE_RUNNING)), 40000);
	ck_assert_uint_eq(amount_of(&scene, "serve", total_column(MEASURE_WAITING)), 5000);
	ck_assert_uint_eq(scene.panel.picture.slice->run.stats.totals[STAT_STOPS], 40);
}
END_TEST

START_TEST(callers_add_up_despite_recursion)
{
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_WALL);
	sample(&scene, PID, STATE_RUNNING, "walk walk walk parse load main", 6);
	sample(&scene, PID, STATE_RUNNING, "emit walk parse load reload", 2);
	sample(&scene, PID, STATE_RUNNING, "walk print main", 1);
	pass(&scene, USEC_PER_SEC);
	ck_assert_uint_eq(amount_of(&scene, "walk", total_column(MEASURE_RUNNING)), 9000);

	struct panel *panel = &scene.panel;
	AUTO_ARRAY standing_list callers = caller_standings(panel->picture.slice, &panel->query,
							    panel_selection(panel)->frame);
	ck_assert_uint_eq(callers.count, 2);
	ck_assert_str_eq(name_of(&scene, &callers.items[0]), "parse");
	ck_assert_uint_eq(callers.items[0].amounts[self_column(MEASURE_RUNNING)], 6000);
	ck_assert_uint_eq(callers.items[0].amounts[total_column(MEASURE_RUNNING)], 8000);
	ck_assert_uint_eq(callers.items[0].chain.depth, 2);
}
END_TEST

START_TEST(live_blocks_outlast_a_reset_and_a_rotation)
{
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_HEAP);
	allocate(&scene, "leak", (struct heap_event){.id = 1, .bytes = 100});
	allocate(&scene, "churn", (struct heap_event){.id = 2, .bytes = 70});
	array_push(&scene.window.heap, (struct heap_event){.id = 2, .is_free = true});
	pass(&scene, USEC_PER_SEC);
	ck_assert_uint_eq(amount_of(&scene, "churn", self_column(MEASURE_LIVE)), 0);
	ck_assert_uint_eq(amount_of(&scene, "churn", self_column(MEASURE_ALLOCATED)), 70);

	recent_reset(scene.recent);
	end_run(&scene);
	begin_run(&scene, MODE_HEAP);
	allocate(&scene, "leak", (struct heap_event){.id = 1, .bytes = 100, .carried = true});
	pass(&scene, USEC_PER_SEC);
	ck_assert_uint_eq(scene.panel.standings.count, 1);
	ck_assert_uint_eq(amount_of(&scene, "leak", self_column(MEASURE_LIVE)), 100);
	ck_assert_uint_eq(amount_of(&scene, "leak", self_column(MEASURE_ALLOCATED)), 0);
}
END_TEST

START_TEST(the_selection_follows_its_function)
{
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_WALL);
	sample(&scene, PID, STATE_RUNNING, "first", 9);
	sample(&scene, PID, STATE_RUNNING, "second", 5);
	pass(&scene, USEC_PER_SEC);
	type(&scene, "jjj");
	sample(&scene, PID, STATE_RUNNING, "newcomer", 20);
	pass(&scene, USEC_PER_SEC);
	ck_assert_uint_eq(scene.panel.selected, 2);
	ck_assert_str_eq(name_of(&scene, panel_selection(&scene.panel)), "second");

	type(&scene, "/FIRq");
	ck_assert_ptr_null(panel_selection(&scene.panel));
	type(&scene, "\b\n");
	ck_assert_str_eq(name_of(&scene, panel_selection(&scene.panel)), "first");
}
END_TEST

static void check_fit(struct panel *panel, int width, size_t height)
{
	struct news news = {"a notice \033[2J that is longer than a narrow line", "out.html", 1};
	AUTO(sheet_deinit) struct sheet sheet = {.width = width};
	compose_screen(&sheet, height, panel, &news);
	ck_assert_uint_eq(sheet.lines.count, height);
	bool fits = true, shows_selection = panel->shows_help;
	array_for_each (line, &sheet.lines) {
		fits &= text_width(line->text) <= width && !strpbrk(line->text, "\033\n\t");
		shows_selection |= line->style == STYLE_SELECTED;
	}
	ck_assert_msg(fits && shows_selection, "at %d x %zu", width, height);
}

START_TEST(every_view_fits_every_size)
{
	static const char *const views[] = {"j", "t", "\n", "?"};
	setlocale(LC_CTYPE, "C.UTF-8");
	AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, MODE_WALL);
	sample(&scene, PID, STATE_RUNNING, "計算する関数の長い名前 red\033[31m\n main", 9);
	sample(&scene, PID + 1, STATE_WAITING, "std::vector<int>::push_back(int) main", 5);
	pass(&scene, USEC_PER_SEC);
	for (size_t view = 0; view < COUNT_OF(views); view++) {
		type(&scene, views[view]);
		for (int width = 1; width < 100; width += 7)
			for (size_t height = 1; height < 24; height++)
				check_fit(&scene.panel, width, height);
	}
}
END_TEST

UNIT_SUITE(top, what_is_old_is_forgotten_with_its_names, a_picture_spans_runs_whose_ids_differ,
	   callers_add_up_despite_recursion, live_blocks_outlast_a_reset_and_a_rotation,
	   the_selection_follows_its_function, every_view_fits_every_size)
