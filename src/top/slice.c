#include "top/slice.h"

#include "analysis/source_paths.h"
#include "base/alloc.h"
#include "base/cleanup.h"

struct copier {
	struct catalog *to;
	const struct catalog *from;
	/* By the original's id; 0 until first needed. */
	frame_id *copies;
	stack_id *stack_copies;
	ARRAY(frame_id) stack;
	struct source_paths paths;
};

struct slice *slice_create(void)
{
	struct slice *slice = xcalloc(1, sizeof *slice);
	run_init(&slice->run);
	slice->amounts = TABLE_OF(uint64_t);
	slice->titles = TABLE_OF(string_id);
	return slice;
}

void slice_destroy(struct slice *slice)
{
	if (!slice)
		return;
	run_deinit(&slice->run);
	table_deinit(&slice->amounts);
	table_deinit(&slice->titles);
	free(slice);
}

static string_id copy_string(struct copier *copier, string_id id)
{
	return id ? catalog_add_string(copier->to, catalog_string(copier->from, id)) : 0;
}

/* Columns are never shown, so frames that differ only in those become one. */
static frame_id copy_frame(struct copier *copier, frame_id id)
{
	if (!copier->copies[id]) {
		const struct frame *original = catalog_frame(copier->from, id);
		struct frame frame = {
			.function = copy_string(copier, original->function),
			.path = copy_string(copier, source_path_of(&copier->paths, original)),
			.module = copy_string(copier, original->module),
			.line = original->line,
			.language = catalog_add_language(
				copier->to,
				catalog_language(copier->from, original->language)->name),
		};
		copier->copies[id] = catalog_add_frame(copier->to, &frame);
	}
	return copier->copies[id];
}

static stack_id copy_stack(struct copier *copier, stack_id id)
{
	if (copier->stack_copies[id])
		return copier->stack_copies[id];
	struct stack stack = catalog_stack(copier->from, id);
	copier->stack.count = 0;
	for (uint32_t i = 0; i < stack.depth; i++)
		array_push(&copier->stack, copy_frame(copier, stack.frames[i]));
	stack.frames = copier->stack.items;
	copier->stack_copies[id] = catalog_add_stack(copier->to, stack);
	return copier->stack_copies[id];
}

void slice_add(struct slice *slice, const struct run *run, const struct table *amounts)
{
	AUTO_FREE frame_id *copies =
		xcalloc((size_t)interner_count(&run->catalog.frames) + 1, sizeof *copies);
	AUTO_FREE stack_id *stack_copies =
		xcalloc((size_t)interner_count(&run->catalog.stacks) + 1, sizeof *stack_copies);
	struct copier copier = {&slice->run.catalog, &run->catalog, copies,
				.stack_copies = stack_copies, .paths = {.catalog = &run->catalog}};
	for (uint32_t row = 1; row <= table_count(amounts); row++) {
		uint64_t amount = *amount_at(amounts, row);
		if (!amount)
			continue;
		struct slice_key slice_key = *slice_key_at(amounts, row);
		const struct run_thread *thread = run_thread(run, slice_key.thread);
		slice_key.thread =
			run_add_thread(&slice->run, thread->pid, thread->tid, thread->name);
		slice_key.stack = copy_stack(&copier, slice_key.stack);
		*(uint64_t *)table_at(&slice->amounts, &slice_key, sizeof slice_key) += amount;
	}
	array_deinit(&copier.stack);
	source_paths_deinit(&copier.paths);
}

void slice_set_title(struct slice *slice, int32_t pid, const char *title)
{
	*(string_id *)table_at(&slice->titles, &pid, sizeof pid) =
		catalog_add_string(&slice->run.catalog, title);
}

const char *slice_title(const struct slice *slice, int32_t pid)
{
	const string_id *title = table_find(&slice->titles, &pid, sizeof pid);
	return catalog_string(&slice->run.catalog, title ? *title : 0);
}

void slice_merge(struct slice *slice, const struct slice *later)
{
	slice_add(slice, &later->run, &later->amounts);
	for (uint32_t row = 1; row <= table_count(&later->titles); row++) {
		int32_t pid = *(const int32_t *)table_key(&later->titles, row);
		slice_set_title(slice, pid, slice_title(later, pid));
	}
	slice->duration_usec += later->duration_usec;
	for (int kind = 0; kind < STAT_COUNT; kind++)
		slice->run.stats.totals[kind] += later->run.stats.totals[kind];
}
