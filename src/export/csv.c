/* RFC 4180, with stacks as memray writes them: `function;file;line`, joined by `|`, leaf first. */
#include "analysis/function_table.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/writers.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define BROKEN_BAR "\u00a6"

/* A frame as it is written. A stack is in quotes if any part of it needs them. */
struct part {
	char *text;
	bool needs_quotes;
};

/*
 * A leading apostrophe keeps a spreadsheet from running the name as a formula. Some split cells
 * at semicolons, so each part of a stack gets the same care as the start of a field.
 */
static char *escaped(const char *name, bool in_stack)
{
	AUTO_FREE char *printable = utf8_printable(name);
	char *text = xcalloc(strlen(printable) + 1, 2), *end = text;
	char first = printable[strspn(printable, " \"")];
	if (first && strchr("=+-@", first))
		*end++ = '\'';
	for (const char *letter = printable; *letter; letter++) {
		if (*letter == '"')
			end = stpcpy(end, "\"\"");
		else if (*letter == '|' && in_stack)
			end = stpcpy(end, BROKEN_BAR);
		else if (*letter == ';')
			*end++ = ':';
		else
			*end++ = *letter;
	}
	return text;
}

static bool needs_quotes(const char *text)
{
	return strpbrk(text, ",\"") != NULL;
}

static void put_field(FILE *file, const char *name)
{
	AUTO_FREE char *text = escaped(name, false);
	fprintf(file, needs_quotes(text) ? "\"%s\"," : "%s,", text);
}

static struct part frame_part(const struct place *place)
{
	AUTO_FREE char *function = escaped(place->function, true);
	AUTO_FREE char *path = escaped(place->path, true);
	char *text = xasprintf("%s;%s;%d", function, path, place->line);
	return (struct part){text, needs_quotes(text)};
}

static void put_stack(FILE *file, struct call_chain chain, const struct part *parts)
{
	bool quoted = false;
	for (uint32_t i = 0; i < chain.depth; i++)
		quoted |= parts[chain.places[i]].needs_quotes;
	fputs(quoted ? "\"" : "", file);
	for (uint32_t i = 0; i < chain.depth; i++) {
		if (i > 0)
			fputc('|', file);
		fputs(parts[chain.places[i]].text, file);
	}
	fputs(quoted ? "\"\r\n" : "\r\n", file);
}

static void put_costs(FILE *file, const struct profile *profile, const struct row *row)
{
	if (metric_is_heap(profile->view.metric)) {
		AUTO_FREE char *allocator = xstrdup(profile_string(profile, row->allocator));
		for (char *letter = allocator; *letter; letter++)
			if (isascii(*letter))
				*letter = (char)toupper(*letter);
		put_field(file, allocator);
		fprintf(file, "%" PRIu64 ",%" PRIu64 ",", row->cost.count, row->cost.amount);
		return;
	}
	if (!profile_counts_bytes(profile))
		fprintf(file, "%" PRIu64 ",", row->cost.count);
	fprintf(file, "%" PRIu64 ",%d,", row->cost.amount, row->pid);
}

static void put_thread(FILE *file, const struct profile *profile, thread_id id)
{
	const struct profile_thread *thread = id ? profile_thread(profile, id) : NULL;
	fprintf(file, "%d,", thread ? thread->tid : -1);
	put_field(file, thread				? profile_string(profile, thread->name)
			: profile_counts_tasks(profile) ? TASKS_NAME
							: "merged thread");
}

bool write_csv(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	const struct profile *profile = document->profile;
	bool heap = metric_is_heap(profile->view.metric);
	AUTO(function_table_deinit) struct function_table functions;
	function_table_init(&functions, profile, BY_LINE | (heap ? BY_ALLOCATOR : BY_PROCESS));
	AUTO_ARRAY row_list rows = function_table_rows(&functions);
	place_id last = place_table_count(&functions.places);
	AUTO_FREE struct part *parts = xcalloc((size_t)last + 1, sizeof *parts);
	for (place_id id = 1; id <= last; id++)
		parts[id] = frame_part(function_table_place(&functions, id));

	const char *costs = profile_counts_bytes(profile) ? "bytes,pid" : "samples,usec,pid";
	fprintf(file, "%s,tid,thread_name,stack_trace\r\n",
		heap ? "allocator,num_allocations,size" : costs);
	array_for_each (row, &rows) {
		put_costs(file, profile, row);
		put_thread(file, profile, row->thread);
		put_stack(file, function_table_chain(&functions, row->chain), parts);
	}
	for (place_id id = 1; id <= last; id++)
		free(parts[id].text);
	return true;
}
