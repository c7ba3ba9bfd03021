#include "record/scribe.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "record/naming.h"
#include "record/rss_tracker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

struct scribe {
	const struct record_settings *settings;
	word_list command;
	int64_t first_start_unix_usec;
	struct sink *sink;
	pthread_t thread;
	int done_fd;

	pthread_mutex_t lock;
	pthread_cond_t arrival;
	ARRAY(struct batch *) queue;
	bool closed;
	atomic_bool failed;

	/* The thread's own. */
	struct symbolizer *symbolizer;
	struct naming naming; /* its run is NULL between runs */
	struct run run;
	int64_t run_start_cpu_nsec;
	struct error error;
};

static bool begin_run(struct scribe *scribe, int64_t start_unix_usec)
{
	const struct record_settings *settings = scribe->settings;
	struct run *run = &scribe->run;
	struct utsname system;
	run_init(run);
	run_choose_id(run);
	run->mode = settings->mode;
	run->interval_usec = settings->interval_usec;
	run->heap_interval_bytes = settings->mode == MODE_HEAP ? settings->heap_interval_bytes : 0;
	run->memory_interval_usec = settings->memory ? RSS_INTERVAL_USEC : 0;
	run->start_unix_usec = start_unix_usec;
	run->pid = settings->pid;
	run->host = uname(&system) == 0 ? utf8_repaired(system.nodename) : NULL;
	run->sprof_version = xstrdup(PACKAGE_VERSION);
	array_for_each (word, &scribe->command)
		word_list_add(&run->command, *word);
	array_for_each (label, &settings->labels)
		run_add_label(run, label->key, label->value);

	scribe->naming = (struct naming){.symbolizer = scribe->symbolizer, .run = run};
	return sink_begin(scribe->sink, run, &scribe->error);
}

static void forget_run(struct scribe *scribe)
{
	if (!TAKE(scribe->naming.run))
		return;
	naming_deinit(&scribe->naming);
	run_deinit(&scribe->run);
}

static bool write_window(struct scribe *scribe, struct batch *batch)
{
	struct run *run = &scribe->run;
	naming_apply(&scribe->naming, batch);
	array_for_each (note, &batch->notices) {
		AUTO_FREE char *message = utf8_repaired(note->message);
		struct notice notice = {note->code, message, note->fatal};
		if (!sink_notice(scribe->sink, run, &notice, &scribe->error))
			return false;
	}
	if (!batch->has_window)
		return true;
	array_for_each (entry, &batch->window.entries)
		run->ending.samples_total += entry->count;
	int64_t cpu_nsec = clock_nsec(CLOCK_PROCESS_CPUTIME_ID) - scribe->run_start_cpu_nsec;
	run->stats = batch->stats;
	run->stats.totals[STAT_PROFILER_CPU_USEC] = (uint64_t)(cpu_nsec / NSEC_PER_USEC);
	return sink_window(scribe->sink, run, &batch->window, &scribe->error);
}

static bool end_run(struct scribe *scribe, struct run_ending ending)
{
	struct run *run = &scribe->run;
	ending.samples_total = run->ending.samples_total;
	run->ending = ending;
	scribe->run_start_cpu_nsec +=
		(int64_t)run->stats.totals[STAT_PROFILER_CPU_USEC] * NSEC_PER_USEC;
	if (!sink_end(scribe->sink, run, &scribe->error))
		return false;
	forget_run(scribe);
	symbolizer_trim(scribe->symbolizer);
	return true;
}

static bool write_batch(struct scribe *scribe, struct batch *batch)
{
	return (scribe->naming.run || begin_run(scribe, batch->run_start_unix_usec)) &&
	       write_window(scribe, batch) && (!batch->retired || end_run(scribe, batch->ending));
}

/* Returns NULL after the last one. */
static struct batch *next_batch(struct scribe *scribe)
{
	struct batch *batch = NULL;
	pthread_mutex_lock(&scribe->lock);
	while (scribe->queue.count == 0 && !scribe->closed)
		pthread_cond_wait(&scribe->arrival, &scribe->lock);
	if (scribe->queue.count > 0) {
		batch = scribe->queue.items[0];
		memmove(scribe->queue.items, scribe->queue.items + 1,
			--scribe->queue.count * sizeof batch);
	}
	pthread_mutex_unlock(&scribe->lock);
	return batch;
}

static void *run_scribe(void *argument)
{
	struct scribe *scribe = argument;
	/* Its wake-ups should not push the target or the sampler off a CPU. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
	pthread_setname_np(pthread_self(), "writer");

	scribe->symbolizer = symbolizer_create(scribe->settings->debuginfod);
	scribe->failed = !begin_run(scribe, scribe->first_start_unix_usec);
	for (struct batch *batch; (batch = next_batch(scribe)); batch_destroy(batch))
		scribe->failed = scribe->failed || !write_batch(scribe, batch);
	scribe->failed = scribe->failed || !sink_finish(scribe->sink, &scribe->error);
	symbolizer_destroy(scribe->symbolizer);
	eventfd_write(scribe->done_fd, 1);
	return NULL;
}

static void scribe_destroy(struct scribe *scribe)
{
	forget_run(scribe);
	cleanup_close(&scribe->done_fd);
	word_list_deinit(&scribe->command);
	array_deinit(&scribe->queue);
	free(scribe);
}

struct scribe *scribe_create(const struct record_settings *settings, const word_list *command,
			     int64_t start_unix_usec, struct sink *sink)
{
	struct scribe *scribe = xcalloc(1, sizeof *scribe);
	scribe->settings = settings;
	scribe->first_start_unix_usec = start_unix_usec;
	scribe->sink = sink;
	array_for_each (word, command)
		word_list_add(&scribe->command, *word);
	pthread_mutex_init(&scribe->lock, NULL);
	pthread_cond_init(&scribe->arrival, NULL);

	scribe->done_fd = eventfd(0, EFD_CLOEXEC);
	if (scribe->done_fd >= 0 &&
	    (errno = pthread_create(&scribe->thread, NULL, run_scribe, scribe)) == 0)
		return scribe;
	scribe_destroy(scribe);
	return NULL;
}

bool scribe_finish(struct scribe *scribe, struct error *error)
{
	pthread_join(scribe->thread, NULL);
	bool written = !scribe->failed;
	if (!written)
		*error = scribe->error;
	scribe_destroy(scribe);
	return written;
}

bool scribe_is_behind(struct scribe *scribe)
{
	pthread_mutex_lock(&scribe->lock);
	bool behind = false;
	array_for_each (batch, &scribe->queue)
		behind |= (*batch)->has_window;
	pthread_mutex_unlock(&scribe->lock);
	return behind;
}

bool scribe_is_idle(struct scribe *scribe)
{
	pthread_mutex_lock(&scribe->lock);
	bool idle = scribe->queue.count == 0;
	pthread_mutex_unlock(&scribe->lock);
	return idle;
}

bool scribe_has_failed(struct scribe *scribe)
{
	return scribe->failed;
}

void scribe_submit(struct scribe *scribe, struct batch *batch, bool last)
{
	pthread_mutex_lock(&scribe->lock);
	array_push(&scribe->queue, batch);
	scribe->closed = last;
	pthread_mutex_unlock(&scribe->lock);
	pthread_cond_signal(&scribe->arrival);
}

int scribe_done_fd(const struct scribe *scribe)
{
	return scribe->done_fd;
}
