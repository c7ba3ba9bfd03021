#include "stream/scanner.h"

#include "stream/format.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* How a record begins when nothing has reformatted it. */
#define RECORD_START "{\"type\":\""
#define RUN_START RECORD_START "meta\""

/* A parsed value takes up to 80 times the memory of its text, so they are counted beforehand. */
struct value_count {
	size_t scanned; /* an offset from the front of the text */
	size_t values;
	size_t containers;
	bool in_string;
};

/* Hands jansson one line after another, so that it never waits for text beyond its object. */
struct json_feed {
	struct scanner *scanner;
	size_t given;	   /* these three are offsets from the front of the text */
	size_t line_start; /* of the latest line */
	size_t line_end;
	struct value_count count;
	bool exhausted; /* jansson asked for more than there is of this object */
	bool failed;
	struct error *error;
};

void scanner_init(struct scanner *scanner, int fd)
{
	*scanner = (struct scanner){.line = 1, .object_line = 1};
	input_init(&scanner->input, fd);
}

void scanner_deinit(struct scanner *scanner)
{
	input_deinit(&scanner->input);
}

static char *front(const struct scanner *scanner)
{
	return queue_front(&scanner->input.text);
}

static bool starts_with(const char *text, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static const char *find(const char *text, size_t size, const char *needle)
{
	return memmem(text, size, needle, strlen(needle));
}

static void count_line(struct skipped *skipped, uint64_t line)
{
	if (skipped->count == 0)
		skipped->first_line = line;
	skipped->count += line != skipped->last_line;
	skipped->last_line = line;
}

void scanner_reject(struct scanner *scanner)
{
	count_line(&scanner->stray, scanner->object_line);
}

/* Moves `end` from the start of a line to past its newline. At the end of the text it stays. */
static bool take_line(struct scanner *scanner, size_t *end, struct error *error)
{
	struct input *input = &scanner->input;
	for (;;) {
		size_t size = queue_size(&input->text);
		const char *newline = memchr(front(scanner) + *end, '\n', size - *end);
		*end = newline ? (size_t)(newline + 1 - front(scanner)) : size;
		if (*end > MAX_RECORD_BYTES)
			return error_set(error,
					 "a line or record is longer than the limit of %d MiB; "
					 "give a stream from sprof --jsonl",
					 MAX_RECORD_BYTES >> 20);
		if (newline || input->ended)
			return true;
		if (!input_fill(input, error))
			return false;
	}
}

static void advance(struct scanner *scanner, size_t size)
{
	const char *text = front(scanner), *end = text + size;
	for (; (text = memchr(text, '\n', (size_t)(end - text))); text++)
		scanner->line++;
	scanner->line_size -= MIN(size, scanner->line_size);
	scanner->offset += size;
	scanner->input.text.used += size;
}

/*
 * Counts the bytes to skip between records: space, the NULs that a crash leaves in a file, and the
 * array punctuation of `jq --slurp`.
 */
static size_t filler_size(const char *text, size_t size)
{
	size_t at = 0;
	for (bool punctuated = false; at < size; at++) {
		if (starts_with(text + at, size - at, BYTE_ORDER_MARK))
			at += strlen(BYTE_ORDER_MARK) - 1;
		else if (!text[at] || strchr(" \t\r\n\f\x1a\x1e", text[at]))
			continue;
		else if (!punctuated && strchr("[,]", text[at]))
			punctuated = true;
		else
			break;
	}
	return at;
}

static bool feed_line(struct json_feed *feed)
{
	size_t start = feed->line_end, end = start;
	feed->failed = !take_line(feed->scanner, &end, feed->error);
	feed->exhausted = end == start ||
			  starts_with(front(feed->scanner) + start, end - start, RECORD_START);
	if (feed->failed || feed->exhausted)
		return false;
	feed->line_start = start;
	feed->line_end = end;
	return true;
}

/* Up to the text that was given. A record too short to pass a limit is not looked at. */
static bool check_values(struct json_feed *feed)
{
	struct value_count *count = &feed->count;
	const char *text = front(feed->scanner);
	for (; feed->given > 2 * MAX_RECORD_CONTAINERS && count->scanned < feed->given;
	     count->scanned++) {
		char letter = text[count->scanned];
		if (letter == '"')
			count->in_string = !count->in_string;
		else if (count->in_string)
			count->scanned += letter == '\\';
		else if (letter == ',')
			count->values++;
		else
			count->containers += letter == '{' || letter == '[';
	}
	if (count->values >= MAX_RECORD_VALUES)
		return error_set(feed->error, "a record has more than %d values" BEYOND_LIMIT,
				 MAX_RECORD_VALUES);
	return count->containers <= MAX_RECORD_CONTAINERS ||
	       error_set(feed->error, "a record has more than %d objects and arrays" BEYOND_LIMIT,
			 MAX_RECORD_CONTAINERS);
}

static size_t feed_text(void *buffer, size_t room, void *context)
{
	struct json_feed *feed = context;
	if (feed->failed ||
	    (feed->given == feed->line_end && (feed->exhausted || !feed_line(feed))))
		return 0;
	size_t size = MIN(room, feed->line_end - feed->given);
	memcpy(buffer, front(feed->scanner) + feed->given, size);
	feed->given += size;
	feed->failed = !check_values(feed);
	return feed->failed ? 0 : size;
}

static json_t *parse(struct json_feed *feed, json_error_t *problem)
{
	*feed = (struct json_feed){feed->scanner, .line_end = feed->scanner->line_size,
				   .error = feed->error};
	return json_load_callback(feed_text, feed, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL,
				  problem);
}

/*
 * Python writes a byte of a file name that is not UTF-8 as a lone surrogate from \udc80 to
 * \udcff, which jansson refuses. Returns whether there were any to replace.
 */
static bool replace_escaped_bytes(char *text, size_t size)
{
	static const char replacement[] = {'\\', 'u', 'f', 'f', 'f', 'd'};
	bool replaced = false;
	for (size_t at = 0; at + sizeof replacement <= size; at++) {
		if (text[at] != '\\')
			continue;
		if (starts_with(text + at, size - at, "\\udc")) {
			memcpy(text + at, replacement, sizeof replacement);
			replaced = true;
		}
		bool pair = starts_with(text + at, size - at, "\\ud") && text[at + 3] >= '8' &&
			    text[at + 3] <= 'b';
		at += pair ? sizeof replacement + 1 : 1;
	}
	return replaced;
}

static bool looks_like_a_record(const char *text, size_t size)
{
	return find(text, size, "\"run_id\"") || find(text, size, "\"defs\"") ||
	       find(text, size, "\"entries\"");
}

/* The offset of a run that was appended to a killed writer's unfinished line, or 0. */
static size_t appended_run(const struct json_feed *feed)
{
	const char *text = front(feed->scanner), *last = text;
	for (const char *at = text + MAX(feed->line_start, 1);
	     (at = find(at, (size_t)(text + feed->line_end - at), RUN_START)); at++)
		last = at;
	return (size_t)(last - text);
}

static bool explain(const json_error_t *problem, struct error *error)
{
	switch (json_error_code(problem)) {
	case json_error_stack_overflow:
		return error_set(error,
				 "the nesting is deeper than the limit of %d; give a stream from "
				 "sprof --jsonl",
				 JSON_PARSER_MAX_DEPTH);
	case json_error_invalid_utf8:
		return error_set(error, "the text is not UTF-8; save the file as UTF-8");
	default:
		return error_set(error, "bad JSON (%s); repair or remove the record",
				 problem->text);
	}
}

/* Text that is no JSON object is a record cut short, a stray line, or an error. */
static bool skip_unparsed(const struct json_feed *feed, const json_error_t *problem)
{
	struct scanner *scanner = feed->scanner;
	const char *text = front(scanner);
	size_t next_run = appended_run(feed);
	bool is_record = looks_like_a_record(text, feed->line_end);
	bool runs_out = feed->exhausted || text[feed->line_end - 1] != '\n' ||
			strstr(problem->text, "unexpected newline");

	if (json_error_code(problem) == json_error_stack_overflow ||
	    (is_record && !runs_out && !next_run)) {
		scanner->object_line += (uint64_t)MAX(problem->line, 1) - 1;
		return explain(problem, feed->error);
	}
	count_line(is_record ? &scanner->cut : &scanner->stray, scanner->object_line);
	advance(scanner, next_run ? next_run : feed->line_end);
	return true;
}

static enum scan_status scan_object(struct scanner *scanner, json_t **object, struct error *error)
{
	struct json_feed feed = {scanner, .error = error};
	json_error_t problem;
	*object = parse(&feed, &problem);
	if (!*object && !feed.failed && replace_escaped_bytes(front(scanner), feed.line_end))
		*object = parse(&feed, &problem);
	if (!*object)
		return !feed.failed && skip_unparsed(&feed, &problem) ? SCAN_NOTHING : SCAN_FAILED;
	advance(scanner, (size_t)problem.position);
	return SCAN_OBJECT;
}

enum scan_status scanner_next(struct scanner *scanner, json_t **object, struct error *error)
{
	scanner->object_line = scanner->line;
	if (scanner->line_size == 0 && !take_line(scanner, &scanner->line_size, error))
		return SCAN_FAILED;
	if (scanner->line_size == 0)
		return SCAN_END;

	advance(scanner, filler_size(front(scanner), scanner->line_size));
	if (scanner->line_size == 0)
		return SCAN_NOTHING;
	if (*front(scanner) == '{')
		return scan_object(scanner, object, error);

	/* Stray output that lacks a newline has the next record on its line. */
	const char *record = find(front(scanner), scanner->line_size, RECORD_START);
	scanner_reject(scanner);
	advance(scanner, record ? (size_t)(record - front(scanner)) : scanner->line_size);
	return SCAN_NOTHING;
}
