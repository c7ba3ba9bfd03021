/*
 * pprof's profile.proto; the output compresses it. The fields of a message may come in any order,
 * so each function, location and sample is written as soon as it is met, and the strings last.
 */
#include "analysis/function_table.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "code/package.h"
#include "export/protobuf.h"
#include "export/writers.h"

#include <string.h>

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_FIRST_FLAG,
	MAPPING_LAST_FLAG = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { MAX_COLUMNS = 4 };

/* One of the values that each sample has. */
struct sample_column {
	const char *type;
	const char *unit;
	enum metric metric;
	uint64_t scale; /* of the cost's amount; 0 for its count */
};

/* Entries that are alike in these make one sample. It has no padding. */
struct sample_key {
	struct activity activity;
	uint32_t origin;
	string_id cgroup; /* 0 where all processes are in one */
};

/* A module has one mapping for its frames that have names, and others for those with addresses. */
struct mapping_key {
	string_id module;
	string_id build_id;
	uint64_t has_addresses;
	uint64_t start;
	uint64_t offset;
};

/* Where -symbolize=force looks for address 0 of a mapping that starts here, it finds nothing. */
#define NO_CODE (UINT64_C(1) << 62)

struct sample_values {
	uint64_t values[MAX_COLUMNS];
};

struct pprof {
	FILE *file;
	const struct profile *profile;
	struct sample_column columns[MAX_COLUMNS];
	size_t column_count;
	size_t default_column;
	struct interner strings;
	struct table limits; /* by struct mapping_key, for those with addresses */
	struct interner mappings;
	struct interner functions;
	struct interner locations; /* by frame ids: those inlined, then the one that holds them */
	message out;		   /* fields of the profile on their way to the file */
};

static void pprof_deinit(struct pprof *pprof)
{
	interner_deinit(&pprof->strings);
	table_deinit(&pprof->limits);
	interner_deinit(&pprof->mappings);
	interner_deinit(&pprof->functions);
	interner_deinit(&pprof->locations);
	array_deinit(&pprof->out);
}

static void flush(struct pprof *pprof)
{
	fwrite(pprof->out.items, 1, pprof->out.count, pprof->file);
	pprof->out.count = 0;
}

/* pprof prints names to terminals as they are. */
static uint32_t string_index(struct pprof *pprof, const char *text)
{
	AUTO_FREE char *printable = utf8_printable(text);
	return interner_add(&pprof->strings, printable, strlen(printable)) - 1;
}

static void add_string(struct pprof *pprof, message *to, int field, const char *text)
{
	message_add_number(to, field, string_index(pprof, text));
}

/* Returns true if the key is new. */
static bool identify(struct interner *known, const void *key, size_t size, uint32_t *id)
{
	uint32_t before = interner_count(known);
	*id = interner_add(known, key, size);
	return *id > before;
}

static struct mapping_key mapping_of(const struct frame *frame)
{
	return (struct mapping_key){frame->module, frame->build_id, frame->address != 0,
				    frame->code_address, frame->code_offset};
}

static void find_limits(struct pprof *pprof)
{
	const struct catalog *catalog = &pprof->profile->catalog;
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		struct mapping_key key = mapping_of(frame);
		if (key.has_addresses) {
			uint64_t *limit = table_at(&pprof->limits, &key, sizeof key);
			*limit = MAX(*limit, frame->address + 1);
		}
	}
}

static void add_extent(const struct pprof *pprof, message *mapping, const struct mapping_key *key)
{
	const uint64_t *limit = table_find(&pprof->limits, key, sizeof *key);
	message_add_number(mapping, MAPPING_START, limit ? key->start : NO_CODE);
	message_add_number(mapping, MAPPING_LIMIT, limit ? *limit : NO_CODE + 1);
	message_add_number(mapping, MAPPING_OFFSET, key->offset);
}

static uint32_t mapping_id(struct pprof *pprof, const struct frame *frame)
{
	struct mapping_key key = mapping_of(frame);
	uint32_t id;
	if (!identify(&pprof->mappings, &key, sizeof key, &id))
		return id;
	AUTO_ARRAY message mapping = {0};
	message_add_number(&mapping, MAPPING_ID, id);
	if (table_count(&pprof->limits) > 0)
		add_extent(pprof, &mapping, &key);
	add_string(pprof, &mapping, MAPPING_FILE, profile_string(pprof->profile, frame->module));
	add_string(pprof, &mapping, MAPPING_BUILD_ID,
		   profile_string(pprof->profile, frame->build_id));
	/* These flags say that the mapping is symbolized, so pprof does not look for the binary. */
	for (int flag = MAPPING_FIRST_FLAG; flag <= MAPPING_LAST_FLAG; flag++)
		message_add_number(&mapping, flag, true);
	message_add_message(&pprof->out, PROFILE_MAPPING, &mapping);
	return id;
}

/* There is no system name: given one, pprof would demangle it and drop names like <module>. */
static uint32_t function_id(struct pprof *pprof, const char *name, const char *path)
{
	const char *key[] = {name, path};
	uint32_t id;
	if (!identify(&pprof->functions, key, sizeof key, &id))
		return id;
	AUTO_ARRAY message function = {0};
	message_add_number(&function, FUNCTION_ID, id);
	add_string(pprof, &function, FUNCTION_NAME, name);
	add_string(pprof, &function, FUNCTION_FILE, path);
	message_add_message(&pprof->out, PROFILE_FUNCTION, &function);
	return id;
}

static void add_line(struct pprof *pprof, message *location, struct place place)
{
	AUTO_ARRAY message line = {0};
	message_add_number(&line, LINE_FUNCTION, function_id(pprof, place.function, place.path));
	message_add_number(&line, LINE_NUMBER, (uint64_t)place.line);
	message_add_message(location, LOCATION_LINE, &line);
}

/* With no frames, the location that stands for the lost part of a truncated stack. */
static uint32_t location_id(struct pprof *pprof, const frame_id *frames, size_t count)
{
	const struct catalog *catalog = &pprof->profile->catalog;
	uint32_t id;
	if (!identify(&pprof->locations, frames, count * sizeof *frames, &id))
		return id;
	AUTO_ARRAY message location = {0};
	message_add_number(&location, LOCATION_ID, id);
	const struct frame *frame =
		count ? catalog_frame(catalog, frames[count - 1]) : &(struct frame){0};
	message_add_number(&location, LOCATION_MAPPING, mapping_id(pprof, frame));
	if (frame->address)
		message_add_number(&location, LOCATION_ADDRESS, frame->address);
	for (size_t i = 0; i < count; i++)
		add_line(pprof, &location, place_of_frame(catalog, frames[i], true));
	if (!count)
		add_line(pprof, &location, (struct place){.function = TRUNCATED_NAME, .path = ""});
	message_add_message(&pprof->out, PROFILE_LOCATION, &location);
	return id;
}

static void add_locations(struct pprof *pprof, message *sample, struct stack stack)
{
	AUTO_ARRAY message ids = {0};
	for (uint32_t first = 0, end = 1; end <= stack.depth; end++) {
		const struct frame *frame =
			catalog_frame(&pprof->profile->catalog, stack.frames[end - 1]);
		if (frame->inlined && end < stack.depth)
			continue;
		message_add_varint(&ids, location_id(pprof, stack.frames + first, end - first));
		first = end;
	}
	if (stack.truncated)
		message_add_varint(&ids, location_id(pprof, stack.frames, 0));
	message_add_message(sample, SAMPLE_LOCATION, &ids);
}

/* The label keys of one sample. For a repeated key, the first value is kept. */
typedef ARRAY(uint32_t) key_list;

static void add_label(struct pprof *pprof, message *sample, key_list *used, const char *key,
		      const char *value)
{
	if (!*value)
		return;
	uint32_t index = string_index(pprof, key);
	array_for_each (other, used)
		if (*other == index)
			return;
	array_push(used, index);
	AUTO_ARRAY message label = {0};
	message_add_number(&label, LABEL_KEY, index);
	add_string(pprof, &label, LABEL_STRING, value);
	message_add_message(sample, SAMPLE_LABEL, &label);
}

static void add_labels(struct pprof *pprof, message *sample, const struct sample_key *key)
{
	const struct profile *profile = pprof->profile;
	const struct profile_origin *origin = &profile->origins.items[key->origin];
	AUTO_ARRAY key_list used = {0};
	if (key->activity.thread) {
		const struct profile_thread *thread = profile_thread(profile, key->activity.thread);
		char pid[16], tid[16];
		snprintf(pid, sizeof pid, "%d", thread->pid);
		snprintf(tid, sizeof tid, "%d", thread->tid);
		add_label(pprof, sample, &used, "pid", pid);
		if (!profile_counts_tasks(profile)) {
			add_label(pprof, sample, &used, "tid", tid);
			add_label(pprof, sample, &used, "thread",
				  profile_string(profile, thread->name));
		}
	}
	array_for_each (label, &origin->labels)
		add_label(pprof, sample, &used, profile_string(profile, label->key),
			  profile_string(profile, label->value));
	add_label(pprof, sample, &used, "host", profile_string(profile, origin->host));
	add_label(pprof, sample, &used, "cgroup", profile_string(profile, key->cgroup));
	if (profile_counts_wall_time(profile)) {
		add_label(pprof, sample, &used, "state", state_words[key->activity.state]);
		add_label(pprof, sample, &used, "queued", key->activity.queued ? "true" : "");
		add_label(pprof, sample, &used, "syscall",
			  profile_string(profile, key->activity.syscall));
		add_label(pprof, sample, &used, "waits_on",
			  profile_string(profile, key->activity.waits_on));
	}
}

static void put_sample(struct pprof *pprof, const struct sample_key *key,
		       const struct sample_values *sums)
{
	AUTO_ARRAY message sample = {0};
	AUTO_ARRAY message values = {0};
	add_locations(pprof, &sample, catalog_stack(&pprof->profile->catalog, key->activity.stack));
	for (size_t i = 0; i < pprof->column_count; i++)
		message_add_varint(&values, sums->values[i]);
	message_add_message(&sample, SAMPLE_VALUE, &values);
	add_labels(pprof, &sample, key);
	message_add_message(&pprof->out, PROFILE_SAMPLE, &sample);
	flush(pprof);
}

static void add_entry(const struct pprof *pprof, struct table *samples,
		      const struct profile_entry *entry)
{
	const struct profile *profile = pprof->profile;
	thread_id thread = entry->activity.thread;
	struct sample_key key = {
		entry->activity, profile_thread(profile, thread)->origin,
		profile->cgroups_differ ? profile_process_of(profile, thread)->cgroup : 0};
	if (!profile->view.split_threads)
		key.activity.thread = 0;
	if (!profile_counts_wall_time(profile))
		key.activity.waits_on = 0;
	struct sample_values *sums = NULL;
	for (size_t i = 0; i < pprof->column_count; i++) {
		const struct sample_column *column = &pprof->columns[i];
		struct cost cost = entry->costs[column->metric];
		if (!cost.amount)
			continue;
		sums = sums ? sums : table_at(samples, &key, sizeof key);
		sums->values[i] += column->scale ? cost.amount * column->scale : cost.count;
	}
}

static void put_samples(struct pprof *pprof)
{
	AUTO(table_deinit) struct table samples = TABLE_OF(struct sample_values);
	for (uint32_t row = 1; row <= table_count(&pprof->profile->entries); row++)
		add_entry(pprof, &samples, profile_entry(pprof->profile, row));
	for (uint32_t row = 1; row <= table_count(&samples); row++)
		put_sample(pprof, table_key(&samples, row), table_value(&samples, row));
}

static void add_column(struct pprof *pprof, struct sample_column column)
{
	if (column.metric == pprof->profile->view.metric)
		pprof->default_column = pprof->column_count;
	pprof->columns[pprof->column_count++] = column;
}

/* On the heap, "in use" is the metric, or what is live at the end if that is alloc. */
static void choose_columns(struct pprof *pprof)
{
	enum metric metric = pprof->profile->view.metric;
	if (metric_is_heap(metric)) {
		enum metric in_use = metric == METRIC_ALLOC ? METRIC_LIVE : metric;
		add_column(pprof,
			   (struct sample_column){"alloc_objects", "count", METRIC_ALLOC, 0});
		add_column(pprof, (struct sample_column){"alloc_space", "bytes", METRIC_ALLOC, 1});
		add_column(pprof, (struct sample_column){"inuse_objects", "count", in_use, 0});
		add_column(pprof, (struct sample_column){"inuse_space", "bytes", in_use, 1});
	} else if (metric == METRIC_RSS) {
		add_column(pprof, (struct sample_column){"rss_growth", "bytes", metric, 1});
	} else {
		const char *clock = metric == METRIC_TASKS		? "tasks"
				    : pprof->profile->mode == MODE_WALL ? "wall"
									: "cpu";
		add_column(pprof, (struct sample_column){"samples", "count", metric, 0});
		add_column(pprof,
			   (struct sample_column){clock, "nanoseconds", metric, NSEC_PER_USEC});
	}
}

static void add_value_type(struct pprof *pprof, int field, const char *type, const char *unit)
{
	AUTO_ARRAY message value_type = {0};
	add_string(pprof, &value_type, VALUE_TYPE_TYPE, type);
	add_string(pprof, &value_type, VALUE_TYPE_UNIT, unit);
	message_add_message(&pprof->out, field, &value_type);
}

static void add_header(struct pprof *pprof)
{
	const struct profile *profile = pprof->profile;
	const struct sample_column *usual = &pprof->columns[pprof->default_column];
	for (size_t i = 0; i < pprof->column_count; i++)
		add_value_type(pprof, PROFILE_SAMPLE_TYPE, pprof->columns[i].type,
			       pprof->columns[i].unit);
	add_string(pprof, &pprof->out, PROFILE_DEFAULT_SAMPLE_TYPE, usual->type);

	bool heap = metric_is_heap(profile->view.metric);
	add_value_type(pprof, PROFILE_PERIOD_TYPE, heap ? "space" : usual->type, usual->unit);
	if (heap)
		message_add_number(&pprof->out, PROFILE_PERIOD,
				   (uint64_t)profile->heap_interval_bytes);
	else if (!profile_counts_bytes(profile))
		message_add_number(&pprof->out, PROFILE_PERIOD,
				   (uint64_t)profile->interval_usec * NSEC_PER_USEC);

	if (profile->start_unix_usec)
		message_add_number(&pprof->out, PROFILE_TIME_NANOS,
				   (uint64_t)(profile->start_unix_usec + profile->start_usec) *
					   NSEC_PER_USEC);
	message_add_number(&pprof->out, PROFILE_DURATION_NANOS,
			   (uint64_t)(profile->end_usec - profile->start_usec) * NSEC_PER_USEC);
}

/* pprof takes the first mapping for the program, and looks its addresses up in a given binary. */
static void add_main_mapping(struct pprof *pprof)
{
	const struct catalog *catalog = &pprof->profile->catalog;
	const struct frame *chosen = NULL;
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		const char *name = path_tail(catalog_string(catalog, frame->module), 1);
		if (*name && *name != '[' && !strstr(name, ".so") &&
		    (!chosen || (frame->address && !chosen->address)))
			chosen = frame;
	}
	if (chosen)
		mapping_id(pprof, chosen);
}

bool write_pprof(FILE *file, const struct document *document, struct error *error)
{
	const struct cost *totals = document->profile->totals;
	if (MAX(totals[METRIC_SAMPLES].amount, totals[METRIC_TASKS].amount) >
	    INT64_MAX / NSEC_PER_USEC)
		return error_set(error, "pprof cannot count this much time; narrow it with --to");
	AUTO(pprof_deinit)
	struct pprof pprof = {
		.file = file, .profile = document->profile, .limits = TABLE_OF(uint64_t)};
	string_index(&pprof, "");
	choose_columns(&pprof);
	add_header(&pprof);
	find_limits(&pprof);
	add_main_mapping(&pprof);
	put_samples(&pprof);
	for (uint32_t id = 1; id <= interner_count(&pprof.strings); id++) {
		const struct interned *string = interner_get(&pprof.strings, id);
		message_add_bytes(&pprof.out, PROFILE_STRING, string->bytes, string->size);
		flush(&pprof);
	}
	return true;
}
