#include "top/rows.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

/* Standings while they are being added up. */
struct contest {
	const struct slice *slice;
	const struct query *query;
	struct interner functions;
	uint32_t *frame_functions; /* by frame id; the function is 0 for frame 0 */
	standing_list standings;   /* by function or by thread id */
};

static void contest_init(struct contest *contest, const struct slice *slice,
			 const struct query *query)
{
	const struct catalog *catalog = &slice->run.catalog;
	uint32_t frames = interner_count(&catalog->frames);
	*contest = (struct contest){
		.slice = slice,
		.query = query,
		.frame_functions = xcalloc((size_t)frames + 1, sizeof(uint32_t)),
	};
	for (frame_id id = 1; id <= frames; id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		uint32_t key[] = {frame->function, frame->path,
				  query->lines ? (uint32_t)frame->line : 0};
		contest->frame_functions[id] = interner_add(&contest->functions, key, sizeof key);
	}
}

static void contest_deinit(struct contest *contest)
{
	interner_deinit(&contest->functions);
	free(contest->frame_functions);
	array_deinit(&contest->standings);
}

static struct standing *standing_at(standing_list *standings, uint32_t index)
{
	array_extend(standings, (size_t)index + 1);
	return &standings->items[index];
}

static struct standing *function_of(struct contest *contest, frame_id frame)
{
	return standing_at(&contest->standings, contest->frame_functions[frame]);
}

static void credit(struct standing *standing, enum measure measure, uint64_t amount, bool is_own)
{
	standing->amounts[self_column(measure)] += is_own ? amount : 0;
	standing->amounts[total_column(measure)] += amount;
}

/* The row's amount, or 0 if the query leaves its thread out. */
static uint64_t queried_amount(const struct slice *slice, const struct query *query, uint32_t row)
{
	const struct run_thread *thread =
		run_thread(&slice->run, account_at(&slice->amounts, row)->thread);
	bool counts = !query->pid || (thread->pid == query->pid && thread->tid == query->tid);
	return counts ? *amount_at(&slice->amounts, row) : 0;
}

uint64_t query_total(const struct slice *slice, const struct query *query, enum measure measure)
{
	uint64_t total = 0;
	for (uint32_t row = 1; row <= table_count(&slice->amounts); row++)
		if (account_at(&slice->amounts, row)->measure == measure)
			total += queried_amount(slice, query, row);
	return total;
}

/* Ties go to the same column of the other measure of the pair, and then to their neighbours. */
static int compare_amounts(const struct standing *a, const struct standing *b, int column)
{
	static const int flips[] = {0, COLUMNS_A_MEASURE, 1, COLUMNS_A_MEASURE + 1};
	int order = 0;
	for (size_t i = 0; !order && i < COUNT_OF(flips); i++)
		order = COMPARE(b->amounts[column ^ flips[i]], a->amounts[column ^ flips[i]]);
	return order;
}

/* The innermost of equals leads. Then names decide, as ids differ from picture to picture. */
static int by_cost(const void *left, const void *right, void *context)
{
	const struct standing *a = left, *b = right;
	const struct contest *contest = context;
	const struct run *run = &contest->slice->run;
	int order =
		compare_amounts(a, b, contest->query->sort_column) ?: COMPARE(a->height, b->height);
	if (order || !a->frame || !b->frame)
		return order;
	if (a->thread)
		return COMPARE(run_thread(run, a->thread)->tid, run_thread(run, b->thread)->tid);
	return strcmp(place_of_frame(&run->catalog, a->frame, false).function,
		      place_of_frame(&run->catalog, b->frame, false).function);
}

static bool has_cost(const struct standing *standing)
{
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (standing->amounts[column])
			return true;
	return false;
}

static bool matches(const struct run *run, const struct standing *standing, const char *filter)
{
	if (!filter || !*filter)
		return true;
	if (standing->thread) {
		const struct run_thread *thread = run_thread(run, standing->thread);
		AUTO_FREE char *label = xasprintf("%d %s", thread->tid, thread->name);
		return strcasestr(label, filter);
	}
	struct place place = place_of_frame(&run->catalog, standing->frame, false);
	return strcasestr(place.function, filter) || strcasestr(path_tail(place.path, 2), filter);
}

static standing_list results(struct contest *contest, const char *filter)
{
	standing_list list = {0};
	array_for_each (standing, &contest->standings)
		if (has_cost(standing) && matches(&contest->slice->run, standing, filter))
			array_push(&list, *standing);
	if (list.count > 1)
		qsort_r(list.items, list.count, sizeof *list.items, by_cost, contest);
	return list;
}

/* A function that recurs is credited once a stack. */
static void credit_stacks(struct contest *contest, standing_list *lines)
{
	const struct slice *slice = contest->slice;
	AUTO_FREE uint32_t *credited_by =
		xcalloc((size_t)interner_count(&contest->functions) + 1, sizeof *credited_by);
	for (uint32_t row = 1; row <= table_count(&slice->amounts); row++) {
		const struct account *account = account_at(&slice->amounts, row);
		struct stack stack = catalog_stack(&slice->run.catalog, account->stack);
		uint64_t amount = queried_amount(slice, contest->query, row);
		for (uint32_t i = 0; amount && i < stack.depth; i++) {
			frame_id frame = stack.frames[i];
			if (credited_by[contest->frame_functions[frame]] == row)
				continue;
			credited_by[contest->frame_functions[frame]] = row;
			struct standing *function = function_of(contest, frame);
			function->height = MAX(function->height, i);
			credit(function, account->measure, amount, i == 0);
			credit(standing_at(lines, frame), account->measure, amount, i == 0);
		}
	}
}

standing_list function_standings(const struct slice *slice, const struct query *query)
{
	AUTO(contest_deinit) struct contest contest;
	contest_init(&contest, slice, query);
	AUTO_ARRAY standing_list lines = {0};
	credit_stacks(&contest, &lines);
	for (frame_id frame = 1; frame < lines.count; frame++) {
		struct standing *function = function_of(&contest, frame);
		if (compare_amounts(&lines.items[frame], &lines.items[function->frame],
				    query->sort_column) < 0)
			function->frame = frame;
	}
	return results(&contest, query->filter);
}

standing_list thread_standings(const struct slice *slice, const struct query *query)
{
	AUTO(contest_deinit) struct contest contest;
	contest_init(&contest, slice, query);
	AUTO(table_deinit) struct table leaves = TABLE_OF(uint64_t); /* by thread and function */
	AUTO_FREE uint64_t *most =
		xcalloc((size_t)table_count(&slice->run.threads) + 1, sizeof *most);
	for (uint32_t row = 1; row <= table_count(&slice->amounts); row++) {
		const struct account *account = account_at(&slice->amounts, row);
		uint64_t amount = *amount_at(&slice->amounts, row);
		struct standing *thread = standing_at(&contest.standings, account->thread);
		thread->thread = account->thread;
		credit(thread, account->measure, amount, true);

		frame_id leaf = catalog_stack(&slice->run.catalog, account->stack).frames[0];
		uint32_t key[] = {account->thread, contest.frame_functions[leaf]};
		uint64_t *sum = table_at(&leaves, key, sizeof key);
		*sum += amount;
		if (*sum > most[account->thread]) {
			most[account->thread] = *sum;
			thread->frame = leaf;
		}
	}
	return results(&contest, query->filter);
}

static bool same_function(const struct contest *contest, frame_id a, frame_id b)
{
	return contest->frame_functions[a] == contest->frame_functions[b];
}

/* Finds or adds the caller that starts the chain, and cuts its own to what the two share. */
static struct standing *caller_of(struct contest *contest, struct stack chain)
{
	frame_id frame = chain.depth ? chain.frames[0] : 0;
	struct standing *caller = function_of(contest, frame);
	if (!has_cost(caller))
		*caller = (struct standing){.frame = frame, .chain = chain};
	uint32_t shared = 0;
	while (shared < MIN(chain.depth, caller->chain.depth) &&
	       same_function(contest, chain.frames[shared], caller->chain.frames[shared]))
		shared++;
	caller->chain.depth = shared;
	caller->chain.truncated |= chain.truncated;
	return caller;
}

standing_list caller_standings(const struct slice *slice, const struct query *query, frame_id frame)
{
	AUTO(contest_deinit) struct contest contest;
	contest_init(&contest, slice, query);
	for (uint32_t row = 1; row <= table_count(&slice->amounts); row++) {
		const struct account *account = account_at(&slice->amounts, row);
		struct stack stack = catalog_stack(&slice->run.catalog, account->stack);
		uint64_t amount = queried_amount(slice, query, row);
		uint32_t inner = amount ? stack.depth : 0; /* frames up to the outermost call */
		while (inner > 0 && !same_function(&contest, stack.frames[inner - 1], frame))
			inner--;
		if (inner == 0)
			continue;
		struct stack chain = {stack.frames + inner, stack.depth - inner, stack.truncated};
		credit(caller_of(&contest, chain), account->measure, amount,
		       same_function(&contest, stack.frames[0], frame));
	}
	return results(&contest, NULL);
}
