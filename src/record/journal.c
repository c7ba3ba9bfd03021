#include "record/journal.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <string.h>

/* About 16 MB: what timed samples may take while the reader is stalled. */
enum { RAW_LIMIT = 1 << 19 };

struct journal {
	int64_t interval_usec;
	bool keep_raw;
	uint64_t epoch;
	uint64_t samples;
	struct diagnostics diagnostics;

	int64_t run_start_nsec;
	int64_t run_start_unix_usec;
	struct definitions *definitions;

	struct batch *batch;
	ARRAY(size_t) latest_raw; /* by thread: its last timed sample in the batch, from 1 */

	ARRAY(uint64_t) key;
	ARRAY(site_id) sites;
};

void journal_start_clock(struct journal *journal, int64_t nsec)
{
	int64_t unix_nsec = kernel_clock_nsec(CLOCK_REALTIME) - (kernel_now() - nsec);
	journal->run_start_nsec = nsec;
	journal->run_start_unix_usec = unix_nsec / NSEC_PER_USEC;
}

static void start_run(struct journal *journal)
{
	journal->epoch++;
	journal->definitions = xcalloc(1, sizeof *journal->definitions);
	diagnostics_reset_stats(&journal->diagnostics);
	journal->batch->window.start_usec = 0;
}

struct journal *journal_create(int64_t interval_usec, bool keep_raw)
{
	struct journal *journal = xcalloc(1, sizeof *journal);
	journal->interval_usec = interval_usec;
	journal->keep_raw = keep_raw;
	journal->batch = batch_create();
	start_run(journal);
	return journal;
}

void journal_destroy(struct journal *journal)
{
	journal->batch->retired = journal->definitions;
	batch_destroy(journal->batch);
	diagnostics_deinit(&journal->diagnostics);
	array_deinit(&journal->latest_raw);
	array_deinit(&journal->key);
	array_deinit(&journal->sites);
	free(journal);
}

uint64_t journal_epoch(const struct journal *journal)
{
	return journal->epoch;
}

int64_t journal_time(const struct journal *journal, int64_t nsec)
{
	return MAX(nsec - journal->run_start_nsec, 0) / NSEC_PER_USEC;
}

int64_t journal_start_unix_usec(const struct journal *journal)
{
	return journal->run_start_unix_usec;
}

/* Returns the kept copy of a key that is new, and otherwise NULL. */
static const void *define(struct interner *interner, const void *key, size_t size, uint32_t *id)
{
	uint32_t known = interner_count(interner);
	*id = interner_add(interner, key, size);
	return *id > known ? interner_get(interner, *id)->bytes : NULL;
}

static void *scratch_key(struct journal *journal, size_t size)
{
	array_extend(&journal->key, size / sizeof *journal->key.items + 1);
	return journal->key.items;
}

static site_id add_site(struct journal *journal, const struct site *key, size_t size)
{
	site_id id;
	const struct site *site = define(&journal->definitions->sites, key, size, &id);
	if (site) {
		array_push(&journal->batch->sites, site);
		if (site->image)
			image_retain(site->image);
	}
	return id;
}

static site_id add_native_site(struct journal *journal, const struct native_frame *frame,
			       enum language among)
{
	if (!frame->image)
		return journal_marker_site(journal, "[unknown]");
	struct site site = {frame->image, frame->address, .language = (int32_t)among};
	return add_site(journal, &site, offsetof(struct site, line));
}

site_id journal_mixed_site(struct journal *journal, const struct native_frame *frame)
{
	return add_native_site(journal, frame, LANGUAGE_PYTHON);
}

site_id journal_named_site(struct journal *journal, const struct named_site *site)
{
	size_t size = offsetof(struct site, text) + strlen(site->function) + 1 + strlen(site->path);
	struct site *key = scratch_key(journal, size + sizeof *key);
	*key = (struct site){
		.language = (int32_t)site->language,
		.line = site->line,
		.end_line = site->end_line,
		.column = site->column,
		.end_column = site->end_column,
	};
	stpcpy(stpcpy(key->text, site->function) + 1, site->path);
	return add_site(journal, key, size);
}

site_id journal_marker_site(struct journal *journal, const char *name)
{
	struct named_site site = {name, "", LANGUAGE_MARKER, 0, 0, NO_COLUMN, NO_COLUMN};
	return journal_named_site(journal, &site);
}

trace_id journal_trace(struct journal *journal, const site_id *sites, size_t depth, bool truncated)
{
	size_t size = sizeof(struct trace) + depth * sizeof *sites;
	struct trace *key = scratch_key(journal, size);
	*key = (struct trace){(uint32_t)depth, truncated};
	memcpy(key->sites, sites, depth * sizeof *sites);

	trace_id id;
	const struct trace *trace = define(&journal->definitions->traces, key, size, &id);
	if (trace)
		array_push(&journal->batch->traces, trace);
	return id;
}

trace_id journal_native_trace(struct journal *journal, const struct walk *walk)
{
	journal->sites.count = 0;
	array_for_each (frame, &walk->frames)
		array_push(&journal->sites, add_native_site(journal, frame, LANGUAGE_NATIVE));
	return journal_trace(journal, journal->sites.items, journal->sites.count,
			     walk->end != WALK_ROOT);
}

trace_id journal_marker_trace(struct journal *journal, const char *name, bool truncated)
{
	site_id site = journal_marker_site(journal, name);
	return journal_trace(journal, &site, 1, truncated);
}

string_id journal_word(struct journal *journal, const char *word)
{
	string_id id;
	const char *kept = define(&journal->definitions->words, word, strlen(word), &id);
	if (kept)
		array_push(&journal->batch->words, kept);
	return id;
}

/* A run numbers its threads in the same order, so these ids need no translation. */
thread_id journal_thread(struct journal *journal, pid_t pid, pid_t tid, const char *name)
{
	array_push(&journal->batch->threads, (struct thread_note){pid, tid, xstrdup(name)});
	pid_t key[] = {pid, tid};
	return interner_add(&journal->definitions->threads, key, sizeof key);
}

struct run_process *journal_process(struct journal *journal, pid_t pid, pid_t parent_pid)
{
	struct batch *batch = journal->batch;
	array_push(&batch->processes, (struct run_process){.pid = pid, .parent_pid = parent_pid});
	return &batch->processes.items[batch->processes.count - 1];
}

static const struct trace *trace_of(const struct definitions *definitions, trace_id id)
{
	return interner_get(&definitions->traces, id)->bytes;
}

static void keep_timed(struct journal *journal, const struct timed_sample *sample)
{
	struct window *window = &journal->batch->window;
	array_extend(&journal->latest_raw, (size_t)sample->activity.thread + 1);
	size_t *latest = &journal->latest_raw.items[sample->activity.thread];
	if (*latest) {
		struct timed_sample *run = &window->raw.items[*latest - 1];
		int64_t next_usec = run->ts_usec + (int64_t)run->count * journal->interval_usec;
		if (next_usec == sample->ts_usec &&
		    memcmp(&run->activity, &sample->activity, sizeof run->activity) == 0) {
			run->count += sample->count;
			return;
		}
	}
	if (window->raw.count >= RAW_LIMIT) {
		journal_add_stat(journal, STAT_RAW_DROPPED, sample->count);
		return;
	}
	array_push(&window->raw, *sample);
	*latest = window->raw.count;
}

void journal_count(struct journal *journal, const struct activity *activity, int64_t nsec,
		   uint64_t count)
{
	*(uint64_t *)table_at(&journal->batch->counts, activity, sizeof *activity) += count;
	journal->samples += count;
	if (trace_of(journal->definitions, activity->stack)->truncated)
		journal_add_stat(journal, STAT_STACKS_TRUNCATED, count);
	if (journal->keep_raw)
		keep_timed(journal,
			   &(struct timed_sample){journal_time(journal, nsec), *activity, count});
}

struct window *journal_window(struct journal *journal)
{
	return &journal->batch->window;
}

void journal_add_stat(struct journal *journal, enum stat_kind kind, uint64_t amount)
{
	diagnostics_count(&journal->diagnostics, kind, amount);
}

uint64_t journal_samples(const struct journal *journal)
{
	return journal->samples;
}

struct diagnostics *journal_diagnostics(struct journal *journal)
{
	return &journal->diagnostics;
}

struct batch *journal_cut_news(struct journal *journal)
{
	struct batch *open = journal->batch;
	if (open->sites.count + journal->diagnostics.notices.count == 0)
		return NULL;
	struct batch *news = batch_create();
	news->run_start_unix_usec = journal->run_start_unix_usec;
	SWAP(news->sites, open->sites);
	news->notices = diagnostics_take_notices(&journal->diagnostics);
	return news;
}

struct batch *journal_cut(struct journal *journal, int64_t nsec)
{
	struct batch *batch = journal->batch;
	batch->has_window = true;
	batch->run_start_unix_usec = journal->run_start_unix_usec;
	batch->window.end_usec = MAX(journal_time(journal, nsec), batch->window.start_usec);
	batch->stats = journal->diagnostics.stats;
	batch->notices = diagnostics_take_notices(&journal->diagnostics);

	journal->batch = batch_create();
	journal->batch->window.start_usec = batch->window.end_usec;
	journal->latest_raw.count = 0;
	return batch;
}

struct batch *journal_cut_run(struct journal *journal, int64_t nsec, struct run_ending ending)
{
	struct batch *batch = journal_cut(journal, nsec);
	batch->retired = journal->definitions;
	batch->ending = ending;
	batch->ending.duration_usec = batch->window.end_usec;
	/* Readers join runs by this sum, so the wall clock is not read again. */
	journal->run_start_nsec += batch->window.end_usec * NSEC_PER_USEC;
	journal->run_start_unix_usec += batch->window.end_usec;
	start_run(journal);
	return batch;
}

trace_id journal_carry_trace(struct journal *journal, const struct batch *last, trace_id trace)
{
	if (!trace)
		return 0;
	const struct trace *old = trace_of(last->retired, trace);
	journal->sites.count = 0;
	for (uint32_t i = 0; i < old->depth; i++) {
		const struct interned *site = interner_get(&last->retired->sites, old->sites[i]);
		array_push(&journal->sites, add_site(journal, site->bytes, site->size));
	}
	return journal_trace(journal, journal->sites.items, old->depth, old->truncated);
}

string_id journal_carry_word(struct journal *journal, const struct batch *last, string_id word)
{
	return word ? journal_word(journal, interner_get(&last->retired->words, word)->bytes) : 0;
}
