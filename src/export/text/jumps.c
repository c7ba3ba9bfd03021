/* The largest jumps of resident memory, with the stacks that caused them. */
#include "analysis/jumps.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "export/text/parts.h"
#include "export/text/stack_rows.h"

enum { JUMP_ROWS = 5, STACKS_OF_JUMP = 3, LEAST_SHARE_PERCENT = 10 };

/* One of the chains of functions that grew in a jump. */
struct cause {
	uint64_t bytes;
	stack_id stack; /* the one of its stacks that grew most at once */
	uint64_t stack_bytes;
};

typedef ARRAY(struct cause) cause_list;

static int by_bytes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;
	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->stack, b->stack);
}

static cause_list list_causes(struct report *report, const struct jump *jump)
{
	AUTO(interner_deinit) struct interner chains = {0};
	cause_list causes = {0};
	array_for_each (growth, &report->profile->timeline.growth) {
		if (growth->thread != jump->thread || growth->ts_usec < jump->from_usec ||
		    growth->ts_usec >= jump->to_usec)
			continue;
		chain_id chain = function_table_chain_of(&report->functions, growth->stack);
		uint32_t id = interner_add(&chains, &chain, sizeof chain);
		array_extend(&causes, id);
		struct cause *cause = &causes.items[id - 1];
		cause->bytes += growth->bytes;
		if (growth->bytes >= cause->stack_bytes) {
			cause->stack = growth->stack;
			cause->stack_bytes = growth->bytes;
		}
	}
	array_sort(&causes, by_bytes);
	return causes;
}

/* The times are rounded outwards, so that they serve as --from and --to. */
static void put_jump(struct report *report, const struct jump *jump)
{
	AUTO_FREE char *thread = thread_label(report->profile, jump->thread);
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Jump of %s from %s to %s in %s", as_bytes(jump->bytes).text,
		      as_instant(jump->from_usec).text,
		      as_instant(roundup(jump->to_usec, USEC_PER_MSEC)).text, thread);

	AUTO(text_table_deinit) struct text_table table = {0};
	add_stack_columns(&table, "Share");
	AUTO_ARRAY cause_list causes = list_causes(report, jump);
	for (size_t i = 0; i < MIN(causes.count, STACKS_OF_JUMP); i++)
		if (i == 0 || causes.items[i].bytes >= jump->bytes / 100 * LEAST_SHARE_PERCENT)
			add_stack_rows(&table, report->profile,
				       as_share(causes.items[i].bytes, jump->bytes).text,
				       causes.items[i].stack);
	put_text_table(&report->out, &table);
}

/* Without --limit, jumps under 1% of the largest are left out. */
void put_jumps(struct report *report)
{
	AUTO_ARRAY jump_list jumps = find_jumps(&report->profile->timeline);
	size_t shown = MIN(jumps.count, report_limit(report, JUMP_ROWS));
	while (!report_limit(report, 0) && shown > 1 &&
	       jumps.items[shown - 1].bytes < jumps.items[0].bytes / 100)
		shown--;
	for (size_t i = 0; i < shown; i++)
		put_jump(report, &jumps.items[i]);
	put_remainder(report, jumps.count, shown, "jump");
}
