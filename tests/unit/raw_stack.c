#include "unit.h"

#include "base/clock.h"
#include "record/account/live_allocations.h"
#include "record/writer/run_builder.h"

enum { PID = 7, TID = 8, PAGE = 4096 };

static struct sample_buffer buffer;
static struct run header;
static struct run_builder builder;

static const struct raw_stack *stack_of(const char *leaf, const char *caller)
{
	const struct raw_frame *frames[] = {stack_table_marker_frame(&buffer.stacks, leaf),
					    stack_table_marker_frame(&buffer.stacks, caller)};
	return stack_table_stack(&buffer.stacks, &(raw_frame_list){frames, 2, 2}, false);
}

static void check_sweep(size_t stacks, size_t frames)
{
	struct stack_garbage garbage = stack_table_sweep(&buffer.stacks);
	ck_assert_uint_eq(garbage.stacks.count, stacks);
	ck_assert_uint_eq(garbage.frames.count, frames);
	stack_garbage_deinit(&garbage);
}

START_TEST(a_sweep_removes_exactly_what_is_not_held)
{
	const struct raw_stack *held = raw_stack_hold(stack_of("kept", "main"));
	ck_assert_ptr_ne(stack_of("dropped", "main"), held);
	check_sweep(1, 1);
	check_sweep(0, 0);
	ck_assert_ptr_eq(stack_of("kept", "main"), held);
	ck_assert_uint_eq(buffer.stacks.new_frames.count, 2);
	raw_stack_release(held);
	check_sweep(1, 2);
	stack_table_deinit(&buffer.stacks);
}
END_TEST

START_TEST(an_expired_memo_is_never_taken_for_a_newer_one)
{
	struct stack_table *table = &buffer.stacks;
	const struct raw_frame *frame = stack_table_marker_frame(table, "old");
	uint64_t old = stack_table_memo(table, frame);
	ck_assert_ptr_null(stack_table_recall(table, 0));
	ck_assert_ptr_eq(stack_table_recall(table, old), frame);
	check_sweep(0, 1);

	frame = stack_table_marker_frame(table, "new");
	uint64_t new = stack_table_memo(table, frame);
	ck_assert_ptr_null(stack_table_recall(table, old));
	ck_assert_ptr_eq(stack_table_recall(table, new), frame);
	stack_table_deinit(table);
}
END_TEST

static const struct raw_stack *recursion(size_t depth)
{
	AUTO_ARRAY raw_frame_list frames = {0};
	array_push(&frames, stack_table_marker_frame(&buffer.stacks, "leaf"));
	while (frames.count < depth)
		array_push(&frames, stack_table_marker_frame(&buffer.stacks, "caller"));
	return stack_table_stack(&buffer.stacks, &frames, false);
}

START_TEST(only_new_deep_stacks_are_shed)
{
	enum { DEEP = 30000 };
	sample_buffer_init(&buffer, 1000, false);
	allowance_init(&buffer.allowance, NSEC_PER_SEC, 0);
	const struct raw_stack *known = recursion(DEEP);
	size_t depth = DEEP;
	while (!allowance_is_spent(&buffer.allowance))
		ck_assert(!recursion(++depth)->truncated);

	const struct raw_stack *shed = recursion(++depth);
	ck_assert(shed->truncated && shed->depth == SHED_STACK_DEPTH);
	ck_assert_ptr_eq(shed->frames[0], known->frames[0]);
	ck_assert_ptr_eq(recursion(DEEP), known);
	ck_assert(!recursion(SHED_STACK_DEPTH)->truncated);
	allowance_advance(&buffer.allowance, NSEC_PER_SEC, 0);
	ck_assert_uint_eq(recursion(depth)->depth, depth);

	struct batch *batch = sample_buffer_cut_window(&buffer, 0);
	ck_assert_uint_eq(batch->stats.totals[STAT_STACKS_SHED], 1);
	ck_assert_str_eq(batch->notices.items[0].code, "stacks_shed");
	batch_destroy(batch);
	sample_buffer_deinit(&buffer);
}
END_TEST

static const struct raw_stack *call_from(struct image *caller, struct image *leaf, uint64_t address)
{
	const struct raw_frame *frames[] = {
		stack_table_native_frame(&buffer.stacks, (struct raw_frame){leaf, address, NULL}),
		stack_table_native_frame(&buffer.stacks, (struct raw_frame){caller, 1, NULL})};
	return stack_table_stack(&buffer.stacks, &(raw_frame_list){frames, 2, 2}, false);
}

static void check_retired(uint64_t most_frames, size_t stacks, size_t frames)
{
	buffer.stacks.new_frames.count = 0;
	struct stack_garbage garbage = stack_table_sweep_retired(&buffer.stacks, most_frames);
	ck_assert_uint_eq(garbage.stacks.count, stacks);
	ck_assert_uint_eq(garbage.frames.count, frames);
	stack_garbage_deinit(&garbage);
}

START_TEST(a_retired_image_goes_with_its_last_held_stack)
{
	struct image *program = image_from_bytes(NULL, 0, "program", PID);
	struct image *plugin = image_from_bytes(NULL, 0, "plugin", PID);
	const struct raw_stack *held = raw_stack_hold(call_from(program, plugin, 1));
	check_sweep(0, 0);
	const struct raw_stack *other = call_from(program, program, 2);
	for (uint64_t address = 2; address <= 10; address++)
		call_from(program, plugin, address);
	check_retired(UINT64_MAX, 0, 0);

	image_retire(image_retain(plugin));
	check_retired(8, 4, 4);
	check_retired(UINT64_MAX, 5, 5);
	ck_assert_ptr_eq(call_from(program, plugin, 1), held);
	raw_stack_release(held);
	check_retired(UINT64_MAX, 1, 1);
	ck_assert(!image_is_shared(plugin));
	ck_assert_ptr_eq(call_from(program, program, 2), other);

	image_retire(program);
	check_retired(UINT64_MAX, 1, 2);
	ck_assert_uint_eq(buffer.stacks.images.count + buffer.stacks.frames.count, 0);
	image_release(plugin);
	stack_table_deinit(&buffer.stacks);
}
END_TEST

START_TEST(a_swept_address_does_not_keep_its_name)
{
	sample_buffer_init(&buffer, 1000, false);
	run_builder_init(&builder, &header, false);
	run_builder_begin(&builder, 0);
	const struct catalog *catalog = &builder.run.catalog;
	for (char path[] = "a"; *path <= 'z'; ++*path) {
		struct image *image = image_from_bytes(NULL, 0, path, PID);
		struct raw_activity activity = running_in(call_from(image, image, 2));
		sample_buffer_add_samples(&buffer, &activity, 0, 1);
		image_retire(image);

		struct batch *batch = sample_buffer_cut_and_sweep(&buffer, 0);
		struct window window = run_builder_add(&builder, batch);
		frame_id leaf =
			catalog_stack(catalog, window.entries.items->activity.stack).frames[0];
		ck_assert_str_eq(catalog_string(catalog, catalog_frame(catalog, leaf)->module),
				 path);
		run_builder_collect(&builder, &batch->garbage);
		window_deinit(&window);
		batch_destroy(batch);
	}
	run_builder_deinit(&builder);
	sample_buffer_deinit(&buffer);
}
END_TEST

/* Ends the run, and checks that it begins with one allocation from the thread "worker". */
static void check_run(const char *leaf, bool carried, size_t events)
{
	struct batch *batch = sample_buffer_cut_run(&buffer, 0, (struct run_ending){0});
	run_builder_begin(&builder, 0);
	struct window window = run_builder_add(&builder, batch);
	const struct catalog *catalog = &builder.run.catalog;
	ck_assert_uint_eq(window.heap.count, events);
	const struct heap_event *first = window.heap.items, *last = first + events - 1;
	frame_id frame = catalog_stack(catalog, first->stack).frames[0];
	ck_assert_uint_eq(first->id, 1);
	ck_assert(first->carried == carried);
	ck_assert_str_eq(catalog_string(catalog, catalog_frame(catalog, frame)->function), leaf);
	ck_assert_str_eq(catalog_string(catalog, first->allocator), "malloc");
	ck_assert_str_eq(run_thread(&builder.run, first->thread)->name, "worker");
	if (events > 1)
		ck_assert(last->is_free && last->id == 1);
	window_deinit(&window);
	run_builder_end(&builder);
	batch_destroy(batch);
}

START_TEST(an_allocation_outlives_its_thread_and_its_run)
{
	sample_buffer_init(&buffer, 1000, false);
	run_builder_init(&builder, &header, false);
	struct heap_log log = {&buffer, PAGE, 0, 0};
	struct live_allocations live = {.log = &log};
	struct raw_heap_event sample = {.thread = {PID, TID}, .allocator = "malloc", .size = 1};
	sample_buffer_define_thread(&buffer, sample.thread, "worker");
	sample.stack = stack_of("brief", "main");
	live_allocations_add(&live, 1, &sample);
	sample.stack = stack_of("leak", "main");
	live_allocations_add(&live, 2, &sample);
	live_allocations_free(&live, 1);
	check_run("brief", false, 3);

	for (int run = 0; run < 3; run++) {
		live_allocations_restate(&live);
		check_run("leak", true, 1);
	}
	live_allocations_restate(&live);
	live_allocations_free(&live, 2);
	check_run("leak", true, 2);
	ck_assert_uint_eq(buffer.stacks.stacks.count + buffer.stacks.frames.count, 0);

	live_allocations_deinit(&live);
	run_builder_deinit(&builder);
	sample_buffer_deinit(&buffer);
}
END_TEST

UNIT_SUITE(raw_stack, a_sweep_removes_exactly_what_is_not_held,
	   an_expired_memo_is_never_taken_for_a_newer_one, only_new_deep_stacks_are_shed,
	   a_retired_image_goes_with_its_last_held_stack, a_swept_address_does_not_keep_its_name,
	   an_allocation_outlives_its_thread_and_its_run)
