#include "top/rows.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

/* Standings while they are being added up. */
struct row_builder {
	const struct slice *slice;
	const struct top_query *query;
	struct interner functions;
	uint32_t *frame_functions; /* by frame id; the function is 0 for frame 0 */
	top_row_list rows;	   /* by function or by thread id */
};

static void builder_init(struct row_builder *builder, const struct slice *slice,
			 const struct top_query *query)
{
	const struct catalog *catalog = &slice->run.catalog;
	uint32_t frames = interner_count(&catalog->frames);
	*builder = (struct row_builder){
		.slice = slice,
		.query = query,
		.frame_functions = xcalloc((size_t)frames + 1, sizeof(uint32_t)),
	};
	for (frame_id id = 1; id <= frames; id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		uint32_t key[] = {frame->function, frame->path,
				  query->lines ? (uint32_t)frame->line : 0};
		builder->frame_functions[id] = interner_add(&builder->functions, key, sizeof key);
	}
}

static void builder_deinit(struct row_builder *builder)
{
	interner_deinit(&builder->functions);
	free(builder->frame_functions);
	array_deinit(&builder->rows);
}

static struct top_row *row_at(top_row_list *rows, uint32_t index)
{
	array_extend(rows, (size_t)index + 1);
	return &rows->items[index];
}

static struct top_row *function_of(struct row_builder *builder, frame_id frame)
{
	return row_at(&builder->rows, builder->frame_functions[frame]);
}

static void credit(struct top_row *row, enum measure measure, uint64_t amount, bool is_own)
{
	row->amounts[self_column(measure)] += is_own ? amount : 0;
	row->amounts[total_column(measure)] += amount;
}

/* The row's amount, or 0 if the query leaves its thread out. */
static uint64_t queried_amount(const struct slice *slice, const struct top_query *query,
			       uint32_t index)
{
	const struct run_thread *thread =
		run_thread(&slice->run, slice_key_at(&slice->amounts, index)->thread);
	bool counts = !query->pid || (thread->pid == query->pid && thread->tid == query->tid);
	return counts ? *amount_at(&slice->amounts, index) : 0;
}

uint64_t query_total(const struct slice *slice, const struct top_query *query, enum measure measure)
{
	uint64_t total = 0;
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++)
		if (slice_key_at(&slice->amounts, index)->measure == measure)
			total += queried_amount(slice, query, index);
	return total;
}

/* Ties go to the same column of the other measure of the pair, and then to their neighbours. */
static int compare_amounts(const struct top_row *a, const struct top_row *b, int column)
{
	static const int flips[] = {0, COLUMNS_PER_MEASURE, 1, COLUMNS_PER_MEASURE + 1};
	int order = 0;
	for (size_t i = 0; !order && i < COUNT_OF(flips); i++)
		order = COMPARE(b->amounts[column ^ flips[i]], a->amounts[column ^ flips[i]]);
	return order;
}

/* The innermost of equals leads. Then names decide, as ids differ from picture to picture. */
static int by_cost(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	const struct row_builder *builder = context;
	const struct run *run = &builder->slice->run;
	int order =
		compare_amounts(a, b, builder->query->sort_column) ?: COMPARE(a->height, b->height);
	if (order || !a->frame || !b->frame)
		return order;
	if (a->thread)
		return COMPARE(run_thread(run, a->thread)->tid, run_thread(run, b->thread)->tid);
	return strcmp(place_of_frame(&run->catalog, a->frame, false).function,
		      place_of_frame(&run->catalog, b->frame, false).function);
}

static bool has_cost(const struct top_row *row)
{
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (row->amounts[column])
			return true;
	return false;
}

static bool matches(const struct run *run, const struct top_row *row, const char *filter)
{
	if (!filter || !*filter)
		return true;
	if (row->thread) {
		const struct run_thread *thread = run_thread(run, row->thread);
		AUTO_FREE char *label = xasprintf("%d %s", thread->tid, thread->name);
		return strcasestr(label, filter);
	}
	struct place place = place_of_frame(&run->catalog, row->frame, false);
	return strcasestr(place.function, filter) || strcasestr(path_tail(place.path, 2), filter);
}

static top_row_list results(struct row_builder *builder, const char *filter)
{
	top_row_list list = {0};
	array_for_each (row, &builder->rows)
		if (has_cost(row) && matches(&builder->slice->run, row, filter))
			array_push(&list, *row);
	if (list.count > 1)
		qsort_r(list.items, list.count, sizeof *list.items, by_cost, builder);
	return list;
}

/* A function that recurs is credited once a stack. */
static void credit_stacks(struct row_builder *builder, top_row_list *lines)
{
	const struct slice *slice = builder->slice;
	AUTO_FREE uint32_t *credited_by =
		xcalloc((size_t)interner_count(&builder->functions) + 1, sizeof *credited_by);
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *slice_key = slice_key_at(&slice->amounts, index);
		struct stack stack = catalog_stack(&slice->run.catalog, slice_key->stack);
		uint64_t amount = queried_amount(slice, builder->query, index);
		for (uint32_t i = 0; amount && i < stack.depth; i++) {
			frame_id frame = stack.frames[i];
			if (credited_by[builder->frame_functions[frame]] == index)
				continue;
			credited_by[builder->frame_functions[frame]] = index;
			struct top_row *function = function_of(builder, frame);
			function->height = MAX(function->height, i);
			credit(function, slice_key->measure, amount, i == 0);
			credit(row_at(lines, frame), slice_key->measure, amount, i == 0);
		}
	}
}

top_row_list function_rows(const struct slice *slice, const struct top_query *query)
{
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, query);
	AUTO_ARRAY top_row_list lines = {0};
	credit_stacks(&builder, &lines);
	for (frame_id frame = 1; frame < lines.count; frame++) {
		struct top_row *function = function_of(&builder, frame);
		if (compare_amounts(&lines.items[frame], &lines.items[function->frame],
				    query->sort_column) < 0)
			function->frame = frame;
	}
	return results(&builder, query->filter);
}

top_row_list thread_rows(const struct slice *slice, const struct top_query *query)
{
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, query);
	AUTO(table_deinit) struct table leaves = TABLE_OF(uint64_t); /* by thread and function */
	AUTO_FREE uint64_t *most =
		xcalloc((size_t)table_count(&slice->run.threads) + 1, sizeof *most);
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *slice_key = slice_key_at(&slice->amounts, index);
		uint64_t amount = *amount_at(&slice->amounts, index);
		struct top_row *thread = row_at(&builder.rows, slice_key->thread);
		thread->thread = slice_key->thread;
		credit(thread, slice_key->measure, amount, true);

		frame_id leaf = catalog_stack(&slice->run.catalog, slice_key->stack).frames[0];
		uint32_t key[] = {slice_key->thread, builder.frame_functions[leaf]};
		uint64_t *sum = table_at(&leaves, key, sizeof key);
		*sum += amount;
		if (*sum > most[slice_key->thread]) {
			most[slice_key->thread] = *sum;
			thread->frame = leaf;
		}
	}
	return results(&builder, query->filter);
}

static bool same_function(const struct row_builder *builder, frame_id a, frame_id b)
{
	return builder->frame_functions[a] == builder->frame_functions[b];
}

/* Finds or adds the caller that starts the chain, and cuts its own to what the two share. */
static struct top_row *caller_of(struct row_builder *builder, struct stack chain)
{
	frame_id frame = chain.depth ? chain.frames[0] : 0;
	struct top_row *caller = function_of(builder, frame);
	if (!has_cost(caller))
		*caller = (struct top_row){.frame = frame, .chain = chain};
	uint32_t shared = 0;
	while (shared < MIN(chain.depth, caller->chain.depth) &&
	       same_function(builder, chain.frames[shared], caller->chain.frames[shared]))
		shared++;
	caller->chain.depth = shared;
	caller->chain.truncated |= chain.truncated;
	return caller;
}

top_row_list caller_rows(const struct slice *slice, const struct top_query *query, frame_id frame)
{
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, query);
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *slice_key = slice_key_at(&slice->amounts, index);
		struct stack stack = catalog_stack(&slice->run.catalog, slice_key->stack);
		uint64_t amount = queried_amount(slice, query, index);
		uint32_t inner = amount ? stack.depth : 0; /* frames up to the outermost call */
		while (inner > 0 && !same_function(&builder, stack.frames[inner - 1], frame))
			inner--;
		if (inner == 0)
			continue;
		struct stack chain = {stack.frames + inner, stack.depth - inner, stack.truncated};
		credit(caller_of(&builder, chain), slice_key->measure, amount,
		       same_function(&builder, stack.frames[0], frame));
	}
	return results(&builder, NULL);
}
