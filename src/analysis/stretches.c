#include "analysis/stretches.h"

#include "base/cleanup.h"

enum {
	/* A stretch goes on over this many samples in a row whose stack is unknown. */
	MOST_UNKNOWN_SAMPLES = 10,
	MOST_PERCENT = 50,
	NEARLY_ALL_PERCENT = 98,
};

#define OUTSIDE UINT32_MAX

static struct stack stack_of(const struct stretch_search *search, const struct activity_span *span)
{
	return catalog_stack(&search->profile->catalog, span->activity.stack);
}

/* The index of the function's outermost call, or OUTSIDE. */
static uint32_t find_call(const struct stretch_search *search, struct stack stack)
{
	for (uint32_t i = stack.depth; i-- > 0;)
		if (place_table_add_frame(search->functions, stack.frames[i]) == search->function)
			return i;
	return OUTSIDE;
}

/* Frames that differ only in their columns are one line. */
static bool is_same_line(const struct stretch_search *search, frame_id a, frame_id b)
{
	const struct catalog *catalog = &search->profile->catalog;
	return place_table_add_frame(search->functions, a) ==
		       place_table_add_frame(search->functions, b) &&
	       catalog_frame(catalog, a)->line == catalog_frame(catalog, b)->line;
}

/* With other callers it is another call. */
static bool has_same_callers(const struct stretch_search *search, struct stack a, struct stack b)
{
	if (a.frames == b.frames || a.truncated || b.truncated)
		return true;
	uint32_t in_a = find_call(search, a), in_b = find_call(search, b);
	if (a.depth - in_a != b.depth - in_b)
		return false;
	for (uint32_t i = 1; in_a + i < a.depth; i++)
		if (!is_same_line(search, a.frames[in_a + i], b.frames[in_b + i]))
			return false;
	return true;
}

static int by_length(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;
	return COMPARE(stretch_length(b), stretch_length(a)) ?: COMPARE(a->first, b->first);
}

/* The span is the one at that index of the search's. */
static void add_span(stretch_list *stretches, const struct activity_span *span, size_t index,
		     bool continues)
{
	if (!continues || !stretches->count)
		array_push(stretches, (struct stretch){span->start_usec, span->end_usec,
						       span->activity.thread, index, 0});
	struct stretch *last = &stretches->items[stretches->count - 1];
	last->end_usec = MAX(last->end_usec, span->end_usec);
	last->count++;
}

void stretch_search_run(struct stretch_search *search)
{
	const struct profile *profile = search->profile;
	AUTO_ARRAY span_list spans = {0};
	array_for_each (span, &profile->timeline.spans) {
		if (span->timed)
			array_push(&spans, span);
		else if (find_call(search, stack_of(search, span)) != OUTSIDE)
			search->untimed_usec += span->usec;
	}
	sort_spans_by_thread(&spans);

	const struct activity_span *inside = NULL; /* the latest of a stretch that may go on */
	uint64_t unknown = 0;
	for (size_t i = 0; i < spans.count; i++) {
		const struct activity_span *span = spans.items[i];
		struct stack stack = stack_of(search, span);
		if (inside && (span->activity.thread != inside->activity.thread ||
			       span->start_usec - spans.items[i - 1]->end_usec >=
				       (int64_t)(span->usec / span->samples)))
			inside = NULL;
		if (find_call(search, stack) != OUTSIDE) {
			add_span(&search->stretches, span, search->spans.count,
				 inside &&
					 has_same_callers(search, stack_of(search, inside), stack));
			array_push(&search->spans, span);
			inside = span;
			unknown = 0;
		} else if (!(stack.truncated || stack_is_marker(&profile->catalog, stack)) ||
			   (unknown += span->samples) > MOST_UNKNOWN_SAMPLES) {
			inside = NULL;
		}
	}
	array_sort(&search->stretches, by_length);
}

void stretch_search_deinit(struct stretch_search *search)
{
	array_deinit(&search->spans);
	array_deinit(&search->stretches);
}

/* One of a stretch's stacks, on the way down from the function. */
struct branch {
	struct stack stack;
	uint32_t call; /* the index of the function */
	uint64_t usec;
};

typedef ARRAY(struct branch) branch_list;

static branch_list list_branches(const struct stretch_search *search, const struct stretch *stretch)
{
	AUTO(interner_deinit) struct interner seen = {0};
	branch_list branches = {0};
	for (size_t i = stretch->first; i < stretch->first + stretch->count; i++) {
		const struct activity_span *span = search->spans.items[i];
		size_t index = interner_add(&seen, &span->activity.stack, sizeof(stack_id)) - 1;
		struct stack stack = stack_of(search, span);
		if (index >= branches.count)
			array_push(&branches, (struct branch){stack, find_call(search, stack), 0});
		branches.items[index].usec += span->usec;
	}
	return branches;
}

/* The function and line that a stack has this many calls below the function; 0 beyond its leaf. */
static uint64_t step_of(const struct stretch_search *search, struct stack stack, uint32_t call,
			uint32_t level, bool with_line)
{
	if (level > call)
		return 0;
	frame_id frame = stack.frames[call - level];
	uint32_t line =
		with_line ? (uint32_t)catalog_frame(&search->profile->catalog, frame)->line : 0;
	return (uint64_t)place_table_add_frame(search->functions, frame) << 32 | line;
}

/* Keeps the branches that take the heaviest step at this level, if it has enough time. */
static bool keep_heaviest(const struct stretch_search *search, branch_list *branches,
			  uint32_t level, bool with_line, uint64_t least_usec)
{
	AUTO(table_deinit) struct table sums = TABLE_OF(uint64_t);
	uint64_t heaviest = 0, most = 0;
	array_for_each (branch, branches) {
		uint64_t step = step_of(search, branch->stack, branch->call, level, with_line);
		uint64_t *sum = table_at(&sums, &step, sizeof step);
		if ((*sum += branch->usec) > most && step) {
			most = *sum;
			heaviest = step;
		}
	}
	if (!heaviest || most < least_usec)
		return false;
	size_t kept = 0;
	array_for_each (branch, branches)
		if (step_of(search, branch->stack, branch->call, level, with_line) == heaviest)
			branches->items[kept++] = *branch;
	branches->count = kept;
	return true;
}

static uint64_t percent_of(const branch_list *branches, unsigned percent)
{
	uint64_t usec = 0;
	array_for_each (branch, branches)
		usec += branch->usec;
	return (uint64_t)((__uint128_t)usec * percent / 100);
}

struct stretch_summary summarize_stretch(const struct stretch_search *search,
					 const struct stretch *stretch)
{
	struct stretch_summary summary = {0};
	AUTO(table_deinit) struct table waits = TABLE_OF(uint64_t);
	uint64_t most = 0;
	for (size_t i = stretch->first; i < stretch->first + stretch->count; i++) {
		const struct activity_span *span = search->spans.items[i];
		summary.phase_usec[phase_of(&span->activity)] += span->usec;
		uint64_t *sum = table_at(&waits, &span->activity.syscall, sizeof(string_id));
		if (span->activity.syscall && (*sum += span->usec) > most) {
			most = *sum;
			summary.syscall = span->activity.syscall;
		}
	}

	/* Each function is shown at its heaviest line, and is followed down while most time is. */
	AUTO_ARRAY branch_list branches = list_branches(search, stretch);
	uint64_t least_usec = percent_of(&branches, MOST_PERCENT);
	uint32_t levels = 0;
	while (keep_heaviest(search, &branches, levels, false, least_usec))
		keep_heaviest(search, &branches, levels++, true, 0);
	const struct branch *heaviest = &branches.items[0];
	uint32_t skipped = heaviest->call + 1 - levels;
	summary.stack = (struct stack){heaviest->stack.frames + skipped,
				       heaviest->stack.depth - skipped, heaviest->stack.truncated};
	summary.function_at = levels - 1;
	return summary;
}

stretch_list divide_stretch(const struct stretch_search *search, const struct stretch *stretch)
{
	AUTO_ARRAY branch_list branches = list_branches(search, stretch);
	uint64_t least_usec = percent_of(&branches, NEARLY_ALL_PERCENT);
	uint32_t level = 0; /* the first at which its stacks differ */
	while (keep_heaviest(search, &branches, level, true, least_usec))
		level++;

	stretch_list parts = {0};
	uint64_t last_step = 0;
	uint32_t last_state = STATE_COUNT;
	for (size_t i = stretch->first; i < stretch->first + stretch->count; i++) {
		const struct activity_span *span = search->spans.items[i];
		struct stack stack = stack_of(search, span);
		uint64_t step = step_of(search, stack, find_call(search, stack), level, true);
		add_span(&parts, span, i, step == last_step && span->activity.state == last_state);
		last_step = step;
		last_state = span->activity.state;
	}
	array_sort(&parts, by_length);
	return parts;
}
