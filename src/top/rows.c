#include "top/rows.h"

#include "analysis/call_site.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "code/ownership.h"
#include "code/package.h"
#include "export/wait_names.h"

#include <string.h>

/* A thread of a pool is mostly parked in a library, which says less than what it runs. */
enum { OWN_WEIGHT = 20 };

struct row_builder {
	const struct slice *slice;
	const struct top_query *query;
	struct place_table places;
	top_row_list rows; /* may have gaps, which have no cost */
};

static void builder_init(struct row_builder *builder, const struct slice *slice,
			 const struct top_query *query)
{
	const struct catalog *catalog = &slice->run.catalog;
	*builder = (struct row_builder){.slice = slice, .query = query};
	place_table_init(&builder->places, catalog, query->lines);
	/* Numbered up front, places tie in the same order whichever thread is chosen. */
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++)
		place_table_add_frame(&builder->places, id);
}

static void builder_deinit(struct row_builder *builder)
{
	place_table_deinit(&builder->places);
	array_deinit(&builder->rows);
}

static struct top_row *row_at(struct row_builder *builder, uint32_t index)
{
	array_extend(&builder->rows, (size_t)index + 1);
	return &builder->rows.items[index];
}

/* An amount of the slice, or 0 if the query leaves its thread out. */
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

/* Among equals the innermost leads. Then names decide, since ids differ at each refresh. */
static int by_cost(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	const struct row_builder *builder = context;
	const struct run *run = &builder->slice->run;
	int order = rank_compare(&a->rank, &b->rank, builder->query->sort_column)
			    ?: COMPARE(a->rank.height, b->rank.height);
	if (order || !a->rank.frame || !b->rank.frame)
		return order;
	if (a->is_wait)
		return strcmp(catalog_string(&run->catalog, a->waits_on ?: a->syscall),
			      catalog_string(&run->catalog, b->waits_on ?: b->syscall));
	if (a->thread) {
		const struct run_thread *one = run_thread(run, a->thread),
					*other = run_thread(run, b->thread);
		return COMPARE(one->tid, other->tid) ?: COMPARE(one->pid, other->pid);
	}
	return strcmp(place_of_frame(&run->catalog, a->rank.frame, false).function,
		      place_of_frame(&run->catalog, b->rank.frame, false).function);
}

char *thread_title(const struct slice *slice, thread_id id)
{
	const struct run_thread *thread = run_thread(&slice->run, id);
	const char *title = slice_title(slice, thread->pid);
	/* A thread that has not named itself has the name of its program. */
	if (strstr(title, thread->name))
		return xstrdup(title);
	return xasprintf("%s%s%s", thread->name, *title ? " of " : "", title);
}

static bool matches(const struct slice *slice, const struct top_row *row, const char *filter)
{
	const struct run *run = &slice->run;
	if (!filter || !*filter)
		return true;
	if (row->is_wait) {
		AUTO_FREE char *label = wait_label(&run->catalog, row->waits_on, row->syscall);
		if (strcasestr(label, filter))
			return true;
	}
	if (row->thread) {
		AUTO_FREE char *title = thread_title(slice, row->thread);
		AUTO_FREE char *label =
			xasprintf("%d %s", run_thread(run, row->thread)->tid, title);
		return strcasestr(label, filter);
	}
	struct place place = place_of_frame(&run->catalog, row->rank.frame, false);
	return strcasestr(place.function, filter) || strcasestr(short_path(place.path), filter);
}

static top_row_list sorted_rows(struct row_builder *builder, const char *filter)
{
	top_row_list list = {0};
	array_for_each (row, &builder->rows)
		if (rank_has_cost(&row->rank) && matches(builder->slice, row, filter))
			array_push(&list, *row);
	if (list.count > 1)
		qsort_r(list.items, list.count, sizeof *list.items, by_cost, builder);
	return list;
}

top_row_list function_rows(const struct slice *slice, const struct top_query *query)
{
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, query);
	AUTO(ranking_deinit) struct ranking ranking = {&builder.places, .innermost_lines = true};
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *key = slice_key_at(&slice->amounts, index);
		uint64_t amount = queried_amount(slice, query, index);
		if (amount)
			ranking_add_stack(&ranking, catalog_stack(&slice->run.catalog, key->stack),
					  key->measure, amount);
	}
	AUTO_ARRAY rank_list ranks = ranking_list(&ranking, query->sort_column);
	array_for_each (rank, &ranks)
		array_push(&builder.rows, (struct top_row){.rank = *rank});
	return sorted_rows(&builder, query->filter);
}

static frame_id shown_frame(const struct catalog *catalog, stack_id id)
{
	struct stack stack = catalog_stack(catalog, id);
	return nearest_own_frame(catalog, stack) ?: user_stack(catalog, stack).frames[0];
}

static bool same_function(struct row_builder *builder, frame_id a, frame_id b)
{
	return place_table_add_frame(&builder->places, a) ==
	       place_table_add_frame(&builder->places, b);
}

/* Names a wait that is over half of a thread's time, if it is where the thread mostly is. */
static void name_main_waits(struct row_builder *builder)
{
	const struct slice *slice = builder->slice;
	AUTO(table_deinit) struct table sums = TABLE_OF(uint64_t);
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *key = slice_key_at(&slice->amounts, index);
		struct top_row *thread = row_at(builder, key->thread);
		if (!key->waits_on ||
		    !same_function(builder, shown_frame(&slice->run.catalog, key->stack),
				   thread->rank.frame))
			continue;
		uint32_t pair[] = {key->thread, key->waits_on};
		uint64_t *sum = table_at(&sums, pair, sizeof pair);
		*sum += *amount_at(&slice->amounts, index);
		if (*sum > (uint64_t)slice->duration_usec / 2)
			thread->waits_on = key->waits_on;
	}
}

top_row_list thread_rows(const struct slice *slice, const struct top_query *query)
{
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, query);
	AUTO(table_deinit) struct table leaves = TABLE_OF(uint64_t); /* by thread and function */
	AUTO_FREE uint64_t *most =
		xcalloc((size_t)table_count(&slice->run.threads) + 1, sizeof *most);
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *key = slice_key_at(&slice->amounts, index);
		uint64_t amount = *amount_at(&slice->amounts, index);
		struct top_row *thread = row_at(&builder, key->thread);
		thread->thread = key->thread;
		rank_add(&thread->rank, key->measure, amount, amount);

		const struct catalog *catalog = &slice->run.catalog;
		struct stack stack = catalog_stack(catalog, key->stack);
		frame_id own = nearest_own_frame(catalog, stack);
		frame_id leaf = own ?: user_stack(catalog, stack).frames[0];
		uint32_t pair[] = {key->thread, place_table_add_frame(&builder.places, leaf)};
		uint64_t *sum = table_at(&leaves, pair, sizeof pair);
		*sum += own ? amount * OWN_WEIGHT : amount;
		if (*sum > most[key->thread]) {
			most[key->thread] = *sum;
			thread->rank.frame = leaf;
		}
	}
	name_main_waits(&builder);
	return sorted_rows(&builder, query->filter);
}

top_row_list wait_rows(const struct slice *slice, const struct top_query *query)
{
	struct top_query by_waiting = *query;
	by_waiting.sort_column = self_column(MEASURE_WAITING);
	AUTO(builder_deinit) struct row_builder builder;
	builder_init(&builder, slice, &by_waiting);
	AUTO(table_deinit) struct table most = TABLE_OF(uint64_t);   /* by wait: in one function */
	AUTO(table_deinit) struct table places = TABLE_OF(uint64_t); /* by wait and function */
	for (uint32_t index = 1; index <= table_count(&slice->amounts); index++) {
		const struct slice_key *key = slice_key_at(&slice->amounts, index);
		uint64_t amount = queried_amount(slice, query, index);
		if (!amount || key->measure != MEASURE_WAITING)
			continue;
		string_id what[] = {key->waits_on, key->waits_on ? 0 : key->syscall};
		uint32_t number = table_add(&most, what, sizeof what);
		struct top_row *wait = row_at(&builder, number);
		*wait = (struct top_row){wait->rank, .waits_on = what[0], .syscall = what[1],
					 .is_wait = true};
		rank_add(&wait->rank, MEASURE_WAITING, amount, amount);

		struct activity activity = {.stack = key->stack, .syscall = key->syscall};
		frame_id frame = call_site_of(&slice->run.catalog, &activity).frames[0];
		uint32_t pair[] = {number, place_table_add_frame(&builder.places, frame)};
		uint64_t *sum = table_at(&places, pair, sizeof pair);
		*sum += amount;
		if (*sum > *amount_at(&most, number)) {
			*amount_at(&most, number) = *sum;
			wait->rank.frame = frame;
		}
	}
	return sorted_rows(&builder, query->filter);
}

/* Finds or adds the caller that starts the chain, and shortens its chain to the common part. */
static struct top_row *caller_of(struct row_builder *builder, struct stack chain)
{
	frame_id frame = chain.depth ? chain.frames[0] : 0;
	struct top_row *caller =
		row_at(builder, frame ? place_table_add_frame(&builder->places, frame) : 0);
	if (!rank_has_cost(&caller->rank))
		*caller = (struct top_row){.rank.frame = frame, .chain = chain};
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
		const struct slice_key *key = slice_key_at(&slice->amounts, index);
		struct stack stack = catalog_stack(&slice->run.catalog, key->stack);
		uint64_t amount = queried_amount(slice, query, index);
		uint32_t inner = amount ? stack.depth : 0; /* frames up to the outermost call */
		while (inner > 0 && !same_function(&builder, stack.frames[inner - 1], frame))
			inner--;
		if (inner == 0)
			continue;
		struct stack chain = {stack.frames + inner, stack.depth - inner, stack.truncated};
		bool is_leaf = same_function(&builder, stack.frames[0], frame);
		rank_add(&caller_of(&builder, chain)->rank, key->measure, is_leaf ? amount : 0,
			 amount);
	}
	return sorted_rows(&builder, NULL);
}
