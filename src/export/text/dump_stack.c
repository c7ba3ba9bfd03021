#include "export/text/dump_stack.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "code/source_file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
	DETAIL_INDENT = 9,
	LONGEST_SOURCE_LINE = 200,
	MOST_SOURCE_FILES = 1024,
};

/* A process's start is known to a clock tick, and a file's time to another. */
#define START_SLACK_USEC (20 * USEC_PER_MSEC)

struct shown_file {
	struct source_file file;
	source_line_list lines; /* none if it cannot be read, or may not be what runs */
	const char *doubt;	/* why not, until that has been said */
};

void stack_printer_deinit(struct stack_printer *printer)
{
	for (uint32_t row = 1; row <= table_count(&printer->sources); row++) {
		struct shown_file *source = table_value(&printer->sources, row);
		source_file_deinit(&source->file);
		array_deinit(&source->lines);
	}
	table_deinit(&printer->sources);
}

int put_printable(FILE *file, const char *text)
{
	AUTO_FREE char *printable = utf8_printable(text);
	return fprintf(file, "%s", printable);
}

/* The path as a live process sees it, as a new string. */
static char *path_within(const struct run *run, int32_t pid, string_id path)
{
	const char *text = catalog_string(&run->catalog, path);
	return run->core.path ? xstrdup(text) : xasprintf("/proc/%d/root%s", pid, text);
}

static const char *doubt_about(const struct stack_printer *printer, int32_t pid,
			       const struct frame *frame, int64_t modified_usec)
{
	const struct run *run = printer->run;
	AUTO_FREE char *module = path_within(run, pid, frame->module);
	struct stat built;
	if (frame->module && stat(module, &built) == 0 &&
	    modified_usec / USEC_PER_SEC > built.st_mtime)
		return "the program was built";
	if (run->core.path)
		return run->start_unix_usec && modified_usec > run->start_unix_usec
			       ? "the core was written"
			       : NULL;
	const struct run_process *process = map_get(printer->processes, (uint32_t)pid);
	int64_t start_usec = process ? process->start_unix_usec : 0;
	return start_usec && modified_usec > start_usec + START_SLACK_USEC ? "the process started"
									   : NULL;
}

/* A program in a container is often built outside it, but its scripts are its own. */
static void read_source(const struct stack_printer *printer, int32_t pid, const struct frame *frame,
			struct shown_file *source)
{
	const char *path = catalog_string(&printer->run->catalog, frame->path);
	AUTO_FREE char *within = path_within(printer->run, pid, frame->path);
	if (*path != '/' ||
	    (source_file_read(&source->file, within) != SOURCE_READ &&
	     !(frame->module && source_file_read(&source->file, path) == SOURCE_READ)))
		return;
	source->doubt = doubt_about(printer, pid, frame, source->file.modified_unix_usec);
	if (!source->doubt)
		source->lines = source_file_split(&source->file);
}

/* NULL once too many files have been read. */
static struct shown_file *source_of(struct stack_printer *printer, int32_t pid,
				    const struct frame *frame)
{
	uint32_t key[] = {(uint32_t)pid, frame->path, frame->module};
	printer->sources.value_size = sizeof(struct shown_file);
	struct shown_file *source = table_find(&printer->sources, key, sizeof key);
	if (!source && table_count(&printer->sources) < MOST_SOURCE_FILES)
		read_source(printer, pid, frame,
			    source = table_at(&printer->sources, key, sizeof key));
	return source;
}

static void put_source_line(struct stack_printer *printer, int32_t pid, const struct frame *frame,
			    int indent)
{
	struct shown_file *source = source_of(printer, pid, frame);
	if (source && source->doubt)
		fprintf(printer->file,
			"%*s(this file has changed since %s, so its lines are not shown)\n", indent,
			"", TAKE(source->doubt));
	if (!source || (size_t)frame->line > source->lines.count)
		return;
	const char *line = source->lines.items[frame->line - 1];
	line += strspn(line, " \t");
	if (!*line)
		return;
	AUTO_FREE char *start = xstrndup(line, LONGEST_SOURCE_LINE);
	for (char *tab = start; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	fprintf(printer->file, "%*s", indent, "");
	put_printable(printer->file, start);
	fputs(strlen(line) > LONGEST_SOURCE_LINE ? "...\n" : "\n", printer->file);
}

static void put_variables(const struct stack_printer *printer, const char *kind, string_id lines,
			  int indent)
{
	AUTO_FREE char *text = xstrdup(catalog_string(&printer->run->catalog, lines));
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		fprintf(printer->file, "%*s%-5s ", indent, "", kind);
		put_printable(printer->file, line);
		fputc('\n', printer->file);
	}
}

void put_frame(const struct stack_printer *printer, const struct frame *frame)
{
	const struct catalog *catalog = &printer->run->catalog;
	const char *path = catalog_string(catalog, frame->path);
	put_printable(printer->file, catalog_string(catalog, frame->function));
	if (frame->language != LANGUAGE_MARKER) {
		fputs(frame->line > 0 ? "  at " : "  in ", printer->file);
		put_printable(printer->file, path);
	}
	if (frame->line > 0)
		fprintf(printer->file, ":%" PRId32, frame->line);
	/* The name of a kernel module could be taken for one such as [vdso]. */
	if (language_is_kernel(catalog, frame->language) && strcmp(path, "[kernel]") != 0)
		fputs(" (kernel)", printer->file);
}

void put_stack(struct stack_printer *printer, int32_t pid, stack_id id, int indent)
{
	struct stack stack = catalog_stack(&printer->run->catalog, id);
	for (uint32_t depth = 0; depth < stack.depth; depth++) {
		const struct frame *frame =
			catalog_frame(&printer->run->catalog, stack.frames[depth]);
		fprintf(printer->file, "%*s  #%-3" PRIu32 " ", indent, "", depth);
		put_frame(printer, frame);
		fputs(frame->inlined ? " (inlined)\n" : "\n", printer->file);
		if (frame->line > 0)
			put_source_line(printer, pid, frame, indent + DETAIL_INDENT);
		if (frame->arguments)
			put_variables(printer, "arg", frame->arguments, indent + DETAIL_INDENT + 2);
		if (frame->locals)
			put_variables(printer, "local", frame->locals, indent + DETAIL_INDENT + 2);
	}
	if (stack.truncated)
		fprintf(printer->file, "%*s  ...  the rest of the stack could not be walked\n",
			indent, "");
}
