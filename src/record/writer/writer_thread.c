#include "record/writer/writer_thread.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "record/writer/run_builder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

/* The time for less work than this says more about the cost of a window than of its contents. */
enum { LEAST_TIMED_WORK = 100000 };

/* A build that has lost its .dwo files has lost hundreds. The stats count them all. */
enum { MOST_REFUSALS_TOLD = 5 };

/* How long the sink takes. */
struct pace {
	double unit_nsec; /* 0 until it has been measured */
	uint64_t work;	  /* these two since it was last measured */
	int64_t nsec;
	int64_t busy_since_nsec; /* 0 while the sink has no window */
};

struct writer_thread {
	const struct run *header;
	bool debuginfod;
	struct sink *sink;
	pthread_t thread;
	int done_fd;

	pthread_mutex_t lock;
	pthread_cond_t submitted;
	ARRAY(struct batch *) queue;
	bool closed;
	struct pace pace;
	atomic_bool failed;

	/* Only the thread itself uses these. */
	struct run_builder builder;
	int64_t run_start_cpu_nsec;
	struct error error;
};

static bool begin_run(struct writer_thread *writer, int64_t start_unix_usec)
{
	run_builder_begin(&writer->builder, start_unix_usec);
	return sink_begin(writer->sink, &writer->builder.run, &writer->error);
}

static bool write_timed(struct writer_thread *writer, const struct window *window, uint64_t work)
{
	struct pace *pace = &writer->pace;
	pthread_mutex_lock(&writer->lock);
	pace->work += work;
	pace->busy_since_nsec = now_nsec();
	pthread_mutex_unlock(&writer->lock);

	bool written = sink_window(writer->sink, &writer->builder.run, window, &writer->error);

	pthread_mutex_lock(&writer->lock);
	pace->nsec += now_nsec() - pace->busy_since_nsec;
	pace->busy_since_nsec = 0;
	if (pace->work >= LEAST_TIMED_WORK)
		*pace = (struct pace){.unit_nsec = (double)pace->nsec / (double)pace->work};
	pthread_mutex_unlock(&writer->lock);
	return written;
}

static bool write_notice(struct writer_thread *writer, const char *code, const char *text,
			 bool fatal)
{
	AUTO_FREE char *message = utf8_repaired(text);
	return sink_notice(writer->sink, &writer->builder.run,
			   &(struct notice){code, message, fatal}, &writer->error);
}

static bool write_notices(struct writer_thread *writer, const struct batch *batch)
{
	array_for_each (queued, &batch->notices)
		if (!write_notice(writer, queued->code, queued->message, queued->fatal))
			return false;
	for (const char *refusal; (refusal = run_builder_take_refusal(&writer->builder));)
		if (writer->builder.refusals_taken <= MOST_REFUSALS_TOLD &&
		    !write_notice(writer, "debug_info_refused", refusal, false))
			return false;
	return true;
}

static bool write_window(struct writer_thread *writer, const struct batch *batch)
{
	struct run *run = &writer->builder.run;
	AUTO(window_deinit) struct window window = run_builder_add(&writer->builder, batch);
	if (!write_notices(writer, batch))
		return false;
	if (batch->kind == BATCH_PREVIEW)
		return true;
	int64_t cpu_nsec = clock_nsec(CLOCK_PROCESS_CPUTIME_ID) - writer->run_start_cpu_nsec;
	run->stats = batch->stats;
	run_builder_count(&writer->builder);
	run->stats.totals[STAT_PROFILER_CPU_USEC] = (uint64_t)(cpu_nsec / NSEC_PER_USEC);
	return write_timed(writer, &window, batch_work(batch));
}

static bool end_run(struct writer_thread *writer, struct run_ending ending)
{
	struct run *run = &writer->builder.run;
	ending.samples_total = run->ending.samples_total;
	run->ending = ending;
	writer->run_start_cpu_nsec +=
		(int64_t)run->stats.totals[STAT_PROFILER_CPU_USEC] * NSEC_PER_USEC;
	if (!sink_end(writer->sink, run, &writer->error))
		return false;
	run_builder_end(&writer->builder);
	return true;
}

static bool write_batch(struct writer_thread *writer, const struct batch *batch)
{
	return (writer->builder.in_run || begin_run(writer, batch->run_start_unix_usec)) &&
	       write_window(writer, batch) &&
	       (batch->kind != BATCH_LAST_WINDOW || end_run(writer, batch->ending));
}

/* Returns NULL after the last one. */
static struct batch *next_batch(struct writer_thread *writer)
{
	struct batch *batch = NULL;
	pthread_mutex_lock(&writer->lock);
	while (writer->queue.count == 0 && !writer->closed)
		pthread_cond_wait(&writer->submitted, &writer->lock);
	if (writer->queue.count > 0) {
		batch = writer->queue.items[0];
		memmove(writer->queue.items, writer->queue.items + 1,
			--writer->queue.count * sizeof batch);
	}
	pthread_mutex_unlock(&writer->lock);
	return batch;
}

static void *run_writer(void *argument)
{
	struct writer_thread *writer = argument;
	/* Its wake-ups should not push the target or the sampler off a CPU. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
	pthread_setname_np(pthread_self(), "writer");

	run_builder_init(&writer->builder, writer->header, writer->debuginfod);
	writer->failed = !begin_run(writer, writer->header->start_unix_usec);
	for (struct batch *batch; (batch = next_batch(writer)); batch_destroy(batch)) {
		writer->failed = writer->failed || !write_batch(writer, batch);
		if (batch->was_swept)
			run_builder_collect(&writer->builder, &batch->garbage);
	}
	writer->failed = writer->failed || !sink_finish(writer->sink, &writer->error);
	run_builder_deinit(&writer->builder);
	eventfd_write(writer->done_fd, 1);
	return NULL;
}

static void writer_thread_destroy(struct writer_thread *writer)
{
	cleanup_close(&writer->done_fd);
	array_deinit(&writer->queue);
	free(writer);
}

struct writer_thread *writer_thread_start(const struct run *header, bool debuginfod,
					  struct sink *sink)
{
	struct writer_thread *writer = xcalloc(1, sizeof *writer);
	writer->header = header;
	writer->debuginfod = debuginfod;
	writer->sink = sink;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->submitted, NULL);

	writer->done_fd = eventfd(0, EFD_CLOEXEC);
	if (writer->done_fd >= 0 &&
	    (errno = pthread_create(&writer->thread, NULL, run_writer, writer)) == 0)
		return writer;
	writer_thread_destroy(writer);
	return NULL;
}

bool writer_thread_finish(struct writer_thread *writer, struct error *error)
{
	pthread_join(writer->thread, NULL);
	bool written = !writer->failed;
	if (!written)
		*error = writer->error;
	writer_thread_destroy(writer);
	return written;
}

bool writer_thread_is_behind(struct writer_thread *writer)
{
	pthread_mutex_lock(&writer->lock);
	bool behind = false;
	array_for_each (batch, &writer->queue)
		behind |= (*batch)->kind != BATCH_PREVIEW;
	pthread_mutex_unlock(&writer->lock);
	return behind;
}

bool writer_thread_is_idle(struct writer_thread *writer)
{
	pthread_mutex_lock(&writer->lock);
	bool idle = writer->queue.count == 0;
	pthread_mutex_unlock(&writer->lock);
	return idle;
}

/* A window that is taking long tells before it is finished. */
double writer_thread_unit_nsec(struct writer_thread *writer)
{
	pthread_mutex_lock(&writer->lock);
	struct pace pace = writer->pace;
	pthread_mutex_unlock(&writer->lock);
	if (pace.unit_nsec == 0 || !pace.busy_since_nsec)
		return pace.unit_nsec;
	int64_t nsec = pace.nsec + now_nsec() - pace.busy_since_nsec;
	return MAX(pace.unit_nsec, (double)nsec / (double)MAX(pace.work, LEAST_TIMED_WORK));
}

bool writer_thread_has_failed(struct writer_thread *writer)
{
	return writer->failed;
}

void writer_thread_submit(struct writer_thread *writer, struct batch *batch, bool last)
{
	pthread_mutex_lock(&writer->lock);
	array_push(&writer->queue, batch);
	writer->closed = last;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_signal(&writer->submitted);
}

int writer_thread_done_fd(const struct writer_thread *writer)
{
	return writer->done_fd;
}
