/* The user's own functions and their hottest lines, each with what it calls in libraries. */
#include "analysis/own_ranking.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

enum {
	FUNCTION_ROWS = 5,
	LINE_ROWS = 3,
	/* A row, and a whole table, is left out under these parts of what is beside it. */
	ROW_DIVISOR = 50,
	TABLE_DIVISOR = 20,
	/* With less than this part in libraries, the plain table says the same. */
	LIBRARY_DIVISOR = 10,
};

static void add_row(struct text_table *table, const struct profile *profile,
		    const struct rank *rank, uint64_t whole, const char *name)
{
	text_table_cell(table, as_share(rank_self(rank), whole).text);
	text_table_cell(table, as_amount(profile, rank_self(rank)).text);
	text_table_cell(table, name);
	add_location_cell(table, profile, rank->frame);
}

/* The function's row names its hottest line, so lines get rows only where several are hot. */
static void add_function(struct text_table *table, const struct profile *profile,
			 struct own_ranking *own, struct rank function, uint64_t whole)
{
	const struct rank *hot[LINE_ROWS];
	size_t count = 0;
	array_for_each (line, &own->by_line) {
		if (count < LINE_ROWS && rank_self(line) >= (count ? whole / ROW_DIVISOR : 0) &&
		    place_table_add_frame(&own->functions, line->frame) == function.place)
			hot[count++] = line;
	}
	function.frame = count ? hot[0]->frame : function.frame;
	add_row(table, profile, &function, whole,
		place_table_get(&own->functions, function.place)->function);
	for (size_t i = 0; count > 1 && i < count; i++)
		add_row(table, profile, hot[i], whole, "  of which at");
}

static void put_table(struct report *report, struct own_ranking *own, const char *when)
{
	const struct profile *profile = report->profile;
	uint64_t whole = own->whole;
	if (own->in_libraries <= own->amount / LIBRARY_DIVISOR)
		return;
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(profile) ? "Size" : "Time", COLUMN_NUMBER);
	text_table_column(&table, "Function", COLUMN_FUNCTION);
	text_table_column(&table, "Hottest line", COLUMN_LOCATION);
	size_t count = MIN(own->by_function.count,
			   MIN(report_limit(report, FUNCTION_ROWS), FUNCTION_ROWS));
	for (size_t i = 0; i < count; i++)
		if (i == 0 || rank_self(&own->by_function.items[i]) >= whole / ROW_DIVISOR)
			add_function(&table, profile, own, own->by_function.items[i], whole);
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Your code with its library calls%s: %s of %s", when,
		      as_amount(profile, own->amount).text, as_amount(profile, whole).text);
	put_text_table(&report->out, &table);
}

void put_own_code(struct report *report)
{
	const struct profile *profile = report->profile;
	if (profile->view.group != GROUP_FUNCTION)
		return;
	const struct scope running = {.phases = ONLY_RUNNING}, waiting = {.phases = ONLY_WAITING};
	AUTO(own_ranking_deinit) struct own_ranking ran, waited;
	own_ranking_init(&ran, profile, &running, report->idle);
	own_ranking_init(&waited, profile, &waiting, report->idle);
	uint64_t least = (ran.amount + waited.amount) / TABLE_DIVISOR;
	if (ran.amount >= least)
		put_table(report, &ran, profile_counts_bytes(profile) ? "" : ", while running");
	if (waited.amount >= least)
		put_table(report, &waited,
			  waited.whole < scope_total(&waiting, profile)
				  ? ", while waiting (but for idle threads)"
				  : ", while waiting");
}
