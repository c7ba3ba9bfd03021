#include "analysis/listing.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "code/definitions.h"
#include "code/package.h"

#include <string.h>
#include <sys/stat.h>

enum {
	CONTEXT_LINES = 3,
	LONGEST_GAP = 20, /* of lines without cost that are still shown */
	MOST_COMPONENTS = 32,
};

void source_reader_deinit(struct source_reader *reader)
{
	free(TAKE(reader->found_path));
	source_file_deinit(&reader->file);
	array_deinit(&reader->lines);
}

/* The longest end of the path that exists under the root, or else the path as it is. */
static char *locate(const char *root, const char *path)
{
	for (int count = MOST_COMPONENTS; root && count > 0; count--) {
		const char *tail = path_tail(path, count);
		AUTO_FREE char *candidate = xasprintf("%s/%s", root, tail + (*tail == '/'));
		if (!strstr(tail, "../") && access(candidate, F_OK) == 0)
			return TAKE(candidate);
	}
	return xstrdup(path);
}

static void read_file(struct source_reader *reader, string_id path)
{
	if (reader->found_path && reader->path == path)
		return;
	source_reader_deinit(reader);
	reader->path = path;
	reader->found_path = locate(reader->root, profile_string(reader->profile, path));
	reader->status = source_file_read(&reader->file, reader->found_path);
	reader->lines = source_file_split(&reader->file);
}

/* "" beyond the file. */
static const char *line_text(const struct source_reader *reader, int64_t number)
{
	return number >= 1 && (size_t)number <= reader->lines.count
		       ? reader->lines.items[number - 1]
		       : "";
}

static enum syntax syntax_of_place(const struct source_reader *reader, const struct place *place)
{
	return syntax_of(catalog_language(&reader->profile->catalog, place->language)->name,
			 place->interpreted);
}

/* The nearest line that defines it: up from its first with a cost, or past decorators. Or 0. */
static int32_t find_definition(const struct source_reader *reader, const struct place *place,
			       int32_t first)
{
	AUTO_FREE char *name = bare_name(place->function);
	enum syntax syntax = syntax_of_place(reader, place);
	int64_t start = MIN(first, (int64_t)reader->lines.count);
	const char *text = line_text(reader, start);
	for (int ahead = 1; *unindented(text) == '@' && ahead <= LONGEST_GAP; ahead++)
		if (line_defines(line_text(reader, start + ahead), name, syntax))
			return (int32_t)(start + ahead);
	for (int64_t number = start; number > 0; number--)
		if (line_defines(line_text(reader, number), name, syntax))
			return (int32_t)number;
	return 0;
}

static bool is_blank(const char *text)
{
	return !*unindented(text);
}

/* A function ends before the next line that is indented no more than its definition. */
static int32_t find_end(const struct source_reader *reader, int32_t definition, int32_t from,
			enum syntax syntax)
{
	size_t indent = strspn(line_text(reader, definition), " \t");
	int32_t end = from;
	for (int32_t number = from + 1; (size_t)number <= reader->lines.count; number++) {
		const char *text = line_text(reader, number);
		if (!line_continues_body(text, indent, syntax))
			return line_closes_body(text, indent, syntax) ? number : end;
		if (!is_blank(text) && *unindented(text) != '#')
			end = number;
	}
	return end;
}

static void add_lines(struct listing *listing, const struct source_reader *reader, int64_t from,
		      int64_t to)
{
	int64_t listed =
		listing->lines.count ? listing->lines.items[listing->lines.count - 1].number : 0;
	for (int64_t number = MAX(from, listed + 1);
	     number <= MIN(to, (int64_t)reader->lines.count); number++)
		array_push(&listing->lines,
			   (struct listed_line){(int32_t)number, line_text(reader, number)});
}

static void add_function(struct listing *listing, const struct source_reader *reader,
			 int32_t definition, const line_cost_list *costs, enum syntax syntax)
{
	int64_t previous = definition;
	array_for_each (cost, costs) {
		if (!cost->line)
			continue;
		if (previous && cost->line - previous <= LONGEST_GAP) {
			add_lines(listing, reader, MIN(previous, cost->line), cost->line);
		} else {
			add_lines(listing, reader, previous,
				  previous ? previous + CONTEXT_LINES : 0);
			add_lines(listing, reader, cost->line - CONTEXT_LINES, cost->line);
		}
		previous = cost->line;
	}
	int32_t last = (int32_t)MIN(MAX(previous, definition), (int64_t)reader->lines.count);
	add_lines(listing, reader, last,
		  definition ? MIN(find_end(reader, definition, last, syntax), last + LONGEST_GAP)
			     : last + CONTEXT_LINES);
}

static char *why_unread(const struct source_reader *reader)
{
	static const char *const reasons[] = {
		[SOURCE_MISSING] = "is missing; --source-root names a folder with a copy",
		[SOURCE_UNREADABLE] = "cannot be read; --source-root names a folder with a copy",
		[SOURCE_TOO_LARGE] = "is too large to be shown",
		[SOURCE_NOT_CODE] = "is not a source file, so it is not shown",
	};
	return xasprintf("%s %s.", reader->found_path, reasons[reader->status]);
}

static bool is_newer_than(const struct source_file *file, const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 &&
	       file->modified_unix_usec / USEC_PER_SEC > status.st_mtime;
}

static bool has_code_on_each_line(const struct source_reader *reader, const line_cost_list *costs)
{
	array_for_each (cost, costs)
		if (cost->line > 1 && is_blank(line_text(reader, cost->line)))
			return false;
	return true;
}

/* For one without a definition. Outside Python, there are too many ways to make a function. */
static bool lacks_function(const struct source_reader *reader, const struct place *place)
{
	if (place->language == LANGUAGE_PYTHON)
		return *place->function != '<';
	if (is_nameless(place->function) || strchr(place->function, '<'))
		return false;
	AUTO_FREE char *name = bare_name(place->function);
	array_for_each (line, &reader->lines)
		if (strstr(*line, name))
			return false;
	return true;
}

/* How the file differs from what was run, or NULL. Without a digest, only its time can tell. */
static const char *how_changed(const struct source_reader *reader, const struct place *place,
			       const struct file_digest *digest, const line_cost_list *costs,
			       int32_t definition)
{
	int64_t start_unix_usec = reader->profile->start_unix_usec;
	if (digest && memcmp(digest, &reader->file.digest, sizeof *digest) != 0)
		return "has changed since the recording";
	if (!digest && start_unix_usec && reader->file.modified_unix_usec > start_unix_usec)
		return "has changed since the recording, to judge by its time";
	/* A process goes on with the script that it started with, whatever the file holds since. */
	bool has_moved =
		digest && place->interpreted && !definition && lacks_function(reader, place);
	if (has_moved || !has_code_on_each_line(reader, costs))
		return "has changed since the program was built or started";
	if (!reader->root && is_newer_than(&reader->file, place->module))
		return "has changed since the program was built, to judge by its time";
	return NULL;
}

struct listing list_source(struct source_reader *reader, frame_id frame,
			   const line_cost_list *costs)
{
	const struct profile *profile = reader->profile;
	struct place place = place_of_frame(&profile->catalog, frame, false);
	size_t unknown = costs->count && !costs->items[0].line;
	if (costs->count == unknown)
		return (struct listing){.remark = xstrdup("Its lines are unknown; build it with "
							  "-g, or install its debug info.")};
	if (!path_is_file(place.path))
		return (struct listing){
			.remark =
				xasprintf("Its code came from %s, which is no file.", place.path)};
	string_id path = catalog_frame(&profile->catalog, frame)->path;
	read_file(reader, path);
	if (reader->status != SOURCE_READ)
		return (struct listing){.remark = why_unread(reader)};

	const struct file_digest *digest = table_find(&profile->file_digests, &path, sizeof path);
	bool proven = digest && memcmp(digest, &reader->file.digest, sizeof *digest) == 0;
	bool chosen = strcmp(reader->found_path, place.path) != 0;
	int32_t definition = find_definition(reader, &place, costs->items[unknown].line);
	enum syntax syntax = syntax_of_place(reader, &place);
	int32_t end = definition ? find_end(reader, definition, definition, syntax) : 0;
	const char *change = how_changed(reader, &place, digest, costs, definition);
	struct listing listing = {0};
	bool trusted = proven || (chosen && is_nameless(place.function));
	if (trusted || costs->items[unknown].line <= end) {
		add_function(&listing, reader, definition, costs, syntax);
		while (!trusted && listing.lines.count &&
		       listing.lines.items[listing.lines.count - 1].number > end)
			listing.lines.count--;
		listing.remark =
			change ? xasprintf("%s %s, so the costs may stand beside the wrong lines.",
					   reader->found_path, change)
			       : NULL;
	} else if (is_nameless(place.function)) {
		listing.remark = xasprintf(
			"%s %s, so it is not shown; name its folder with --source-root.",
			reader->found_path, change ?: "is not plainly the source that was run");
	} else {
		listing.remark = xasprintf(
			"%s%s%s%s does not define this function there, so it is not shown.",
			reader->found_path, change ? " " : "", change ?: "", change ? ", and" : "");
	}
	return listing;
}

void listing_deinit(struct listing *listing)
{
	array_deinit(&listing->lines);
	free(listing->remark);
}
