#include "stream/reader.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "stream/format.h"
#include "stream/replay.h"
#include "stream/scanner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* CPython's sampler writes version 0. */
enum { CPYTHON_VERSION = 0 };

/* A run that has begun. */
struct known_run {
	struct replay *replay; /* NULL once it has ended */
	const char *file;      /* where its latest record was */
	uint64_t line;
};

struct reader {
	struct sink *sink;
	struct warnings warnings;

	const char *file;
	struct scanner scanner;
	bool file_has_records;
	bool file_ended;

	/* A run may go on in the next file, as it does after split(1). */
	struct table runs; /* known_run by run_id */
	uint32_t open_runs;
	uint32_t runs_closed;	 /* those up to this row, once there are no more files */
	struct replay *finished; /* has ended, and is kept until the next step */
	enum mode mode;
	const char *mode_file;
	int64_t sampled_usec;
};

PRINTF_LIKE(4)
static void warn(const struct reader *reader, const char *file, uint64_t line, const char *format,
		 ...)
{
	char text[sizeof(struct error)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	AUTO_FREE char *message = xasprintf("%s:%" PRIu64 ": %s", file, line, text);
	if (reader->warnings.warn)
		reader->warnings.warn(reader->warnings.context, message);
}

/* Puts the file and the line before the error's message. */
static bool locate(const struct reader *reader, uint64_t line, struct error *error)
{
	struct error cause = *error;
	error_set(error, "%s:%" PRIu64 ": %s", reader->file, line, cause.message);
	error->number = cause.number;
	return false;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void replay_destroy(struct replay *replay)
{
	if (replay)
		replay_deinit(replay);
	free(replay);
}

static void warn_of_integrity(const struct reader *reader, const struct known_run *known)
{
	const struct integrity_warnings *integrity = &known->replay->integrity;
	const struct run_ending *ending = &known->replay->decoder.run.ending;
	if (!ending->reason)
		warn(reader, known->file, known->line,
		     "the run is cut short; using its whole windows, with %" PRIu64 " sample%s",
		     ending->samples_total, plural(ending->samples_total));
	if (integrity->records_missing > 0)
		warn(reader, known->file, known->line, "the run lacks %" PRIu64 " record%s",
		     integrity->records_missing, plural(integrity->records_missing));
	if (integrity->records_out_of_order > 0)
		warn(reader, known->file, known->line,
		     "the run has %" PRIu64 " record%s repeated or out of order",
		     integrity->records_out_of_order, plural(integrity->records_out_of_order));
	if (integrity->windows_without_times > 0)
		warn(reader, known->file, known->line,
		     "ignored the raw samples of %" PRIu64 " window%s, as they exceed the counts",
		     integrity->windows_without_times, plural(integrity->windows_without_times));
	if (integrity->total_differs)
		warn(reader, known->file, known->line,
		     "samples_total is %" PRIu64 ", but the run holds %" PRIu64 "; using that",
		     integrity->stated_total, ending->samples_total);
}

static bool finish_run(struct reader *reader, struct known_run *known, struct error *error)
{
	warn_of_integrity(reader, known);
	reader->finished = TAKE(known->replay);
	reader->open_runs--;
	const struct run *run = &reader->finished->decoder.run;
	if (!__builtin_add_overflow(reader->sampled_usec,
				    (int64_t)run->ending.samples_total * run->interval_usec,
				    &reader->sampled_usec))
		return true;
	return error_set(error, "%s:%" PRIu64 ": the runs' total overflows; merge fewer of them",
			 known->file, known->line);
}

static bool cut_short(struct reader *reader, struct known_run *known, struct error *error)
{
	return replay_cut_short(known->replay, error) && finish_run(reader, known, error);
}

/* CPython has two modes of its own, both of which sample by the wall clock. */
static enum mode get_mode(const struct reader *reader, struct fields *fields)
{
	const char *word = get_text(fields, "mode");
	if (!word || strcmp(word, "all") == 0)
		return MODE_WALL;
	int mode = word_index(mode_words, word);
	if (strcmp(word, "exception") == 0)
		warn(reader, reader->file, reader->scanner.object_line,
		     "reading mode exception as wall time spent with an exception active");
	else if (mode < 0)
		fields_fail(fields, "the mode \"%.40s\" is unknown", word);
	return mode < 0 ? MODE_WALL : (enum mode)mode;
}

static bool check_mode(struct reader *reader, enum mode mode, struct fields *fields)
{
	if (!reader->mode_file) {
		reader->mode = mode;
		reader->mode_file = reader->file;
	}
	if (mode == reader->mode)
		return true;
	fields->failed = true;
	return error_set(fields->error,
			 "cannot merge this %s run with the %s run in %s; read each mode by itself",
			 mode_words[mode], mode_words[reader->mode], reader->mode_file);
}

/* An id that is not RUN_ID_DIGITS hex digits is replaced, as sinks rely on that form. */
static void set_run_id(struct run *run, const char *id)
{
	if (strlen(id) == RUN_ID_DIGITS && strspn(id, "0123456789abcdef") == RUN_ID_DIGITS)
		memcpy(run->id, id, sizeof run->id);
	else
		run_choose_id(run);
}

static bool begin_run(struct reader *reader, const char *id, int64_t version, struct fields *fields)
{
	uint64_t line = reader->scanner.object_line;
	struct known_run *known = table_at(&reader->runs, id, strlen(id));
	if (known->replay && !cut_short(reader, known, fields->error))
		return false;
	if (++reader->open_runs > MAX_OPEN_RUNS)
		return fields_exceed(fields, "more than %d runs have begun and not ended",
				     MAX_OPEN_RUNS);
	if (known->file && *id)
		warn(reader, reader->file, line, "this run was also in %s, so it counts again",
		     known->file);
	*known = (struct known_run){xcalloc(1, sizeof *known->replay), reader->file, line};
	replay_init(known->replay, reader->sink);

	struct decoder *decoder = &known->replay->decoder;
	if (version == CPYTHON_VERSION)
		decoder->usual_language = LANGUAGE_PYTHON;
	set_run_id(&decoder->run, id);
	decoder->run.mode = get_mode(reader, fields);
	decode_meta(decoder, fields);
	return !fields->failed && check_mode(reader, decoder->run.mode, fields) &&
	       sink_begin(reader->sink, &decoder->run, fields->error);
}

static struct known_run *find_run(const struct reader *reader, const char *id)
{
	return id ? table_find(&reader->runs, id, strlen(id)) : NULL;
}

static bool continue_run(struct reader *reader, const char *id, const char *type,
			 struct fields *fields)
{
	struct known_run *known = find_run(reader, id);
	if (!known || !known->replay)
		return !is_record_type(type) ||
		       fields_fail(fields, known ? "this record follows the end of its run"
						 : "no meta record has begun this record's run");
	known->file = reader->file;
	known->line = reader->scanner.object_line;
	return replay_record(known->replay, type, fields) &&
	       (!known->replay->ended || finish_run(reader, known, fields->error));
}

static bool read_record(struct reader *reader, struct fields *fields)
{
	int64_t version = need_number(fields, "v");
	if (version > STREAM_VERSION) {
		fields->failed = true;
		return error_set(fields->error,
				 "the stream has version %" PRId64
				 ", but this sprof reads up to %d; use a newer sprof",
				 version, STREAM_VERSION);
	}
	const char *type = need_text(fields, "type"), *id = get_text(fields, "run_id");
	if (fields->failed)
		return false;
	reader->file_has_records |= is_record_type(type);
	if (strcmp(type, "meta") == 0)
		return begin_run(reader, id ? id : "", version, fields);
	return continue_run(reader, id ? id : "", type, fields);
}

/* Tells a record, even a faulty one, from the JSON that a program logs. */
static bool is_record(const struct reader *reader, const json_t *object)
{
	const char *id = json_string_value(json_object_get(object, "run_id"));
	const char *type = json_string_value(json_object_get(object, "type"));
	return find_run(reader, id) ||
	       (type && json_object_get(object, "v") && (id || is_record_type(type)));
}

static bool read_object(struct reader *reader, json_t *object, struct error *error)
{
	if (!is_record(reader, object)) {
		scanner_reject(&reader->scanner);
		return true;
	}
	struct fields fields = {.object = object, .error = error};
	return read_record(reader, &fields) ||
	       (fields.failed && locate(reader, reader->scanner.object_line, error));
}

static bool refuse_file(const struct reader *reader, struct error *error)
{
	const struct scanner *scanner = &reader->scanner;
	const char *cause = "this is not an sprof profile";
	if (scanner->cut.count > 0 || scanner->input.cut)
		cause = "the file is cut short before its first record";
	else if (scanner->offset == 0)
		cause = "the file is empty";
	error_set(error, "%s; give a stream from sprof --jsonl, plain or gzip", cause);
	return locate(reader, MAX(scanner->stray.first_line, 1), error);
}

static bool end_file(struct reader *reader, struct error *error)
{
	const struct scanner *scanner = &reader->scanner;
	const struct skipped *stray = &scanner->stray, *cut = &scanner->cut;
	reader->file_ended = true;
	if (!reader->file_has_records)
		return refuse_file(reader, error);
	if (stray->count > 0)
		warn(reader, reader->file, stray->first_line, "skipped %" PRIu64 " stray line%s%s",
		     stray->count, plural(stray->count), stray->count > 1 ? ", from here on" : "");
	if (cut->count > 0)
		warn(reader, reader->file, cut->first_line,
		     "skipped %" PRIu64 " truncated record%s", cut->count, plural(cut->count));
	else if (scanner->input.cut)
		warn(reader, reader->file, scanner->line, "the gzip data is truncated");
	return true;
}

static bool read_next(struct reader *reader, struct error *error)
{
	replay_destroy(TAKE(reader->finished));
	if (!reader->file_has_records && reader->scanner.offset > MAX_RECORD_BYTES)
		return refuse_file(reader, error);
	json_auto_t *object = NULL;
	switch (scanner_next(&reader->scanner, &object, error)) {
	case SCAN_OBJECT:
		return read_object(reader, object, error);
	case SCAN_NOTHING:
		return true;
	case SCAN_END:
		return end_file(reader, error);
	default:
		return locate(reader, reader->scanner.object_line, error);
	}
}

static enum read_status close_next_run(struct reader *reader, struct error *error)
{
	replay_destroy(TAKE(reader->finished));
	if (reader->runs_closed == table_count(&reader->runs))
		return READ_DONE;
	struct known_run *known = table_value(&reader->runs, ++reader->runs_closed);
	return !known->replay || cut_short(reader, known, error) ? READ_MORE : READ_FAILED;
}

enum read_status reader_step(struct reader *reader, struct error *error)
{
	if (reader->file_ended)
		return close_next_run(reader, error);
	return read_next(reader, error) ? READ_MORE : READ_FAILED;
}

static void start_file(struct reader *reader, int fd, const char *name)
{
	scanner_deinit(&reader->scanner);
	scanner_init(&reader->scanner, fd);
	reader->file = name;
	reader->file_has_records = reader->file_ended = false;
}

static void reader_init(struct reader *reader, struct sink *sink, struct warnings warnings)
{
	*reader = (struct reader){sink, warnings, .runs = TABLE_OF(struct known_run)};
}

static void reader_deinit(struct reader *reader)
{
	for (uint32_t row = 1; row <= table_count(&reader->runs); row++)
		replay_destroy(((struct known_run *)table_value(&reader->runs, row))->replay);
	table_deinit(&reader->runs);
	replay_destroy(reader->finished);
	scanner_deinit(&reader->scanner);
}

struct reader *reader_create(int fd, const char *name, struct sink *sink, struct warnings warnings)
{
	struct reader *reader = xcalloc(1, sizeof *reader);
	reader_init(reader, sink, warnings);
	start_file(reader, fd, name);
	return reader;
}

void reader_destroy(struct reader *reader)
{
	if (reader)
		reader_deinit(reader);
	free(reader);
}

static bool read_file(struct reader *reader, const char *path, struct error *error)
{
	bool standard = strcmp(path, "-") == 0;
	AUTO_CLOSE int fd = standard ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	if (!standard && fd < 0)
		return error_set_errno(error, "cannot open %s", path);
	start_file(reader, standard ? STDIN_FILENO : fd, standard ? "standard input" : path);
	while (!reader->file_ended)
		if (!read_next(reader, error))
			return false;
	return true;
}

bool read_streams(char *const paths[], size_t count, struct sink *sink, struct warnings warnings,
		  struct error *error)
{
	AUTO(reader_deinit) struct reader reader;
	reader_init(&reader, sink, warnings);
	for (size_t i = 0; i < MAX(count, 1); i++)
		if (!read_file(&reader, count > 0 ? paths[i] : "-", error))
			return false;
	enum read_status status;
	while ((status = close_next_run(&reader, error)) == READ_MORE)
		continue;
	return status == READ_DONE;
}
