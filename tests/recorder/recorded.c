#include "recorded.h"

#include <semaphore.h>
#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = 64 };

/* Each has a body of its own, so that the compiler cannot merge them. */
static volatile int progress;

void compute(void)
{
	progress = 1;
}

void render(void)
{
	progress = 2;
}

void await(void)
{
	progress = 3;
}

struct recorded_entry {
	unsigned run;
	pid_t tid;
	char thread[NAME_SIZE], leaf[NAME_SIZE], syscall[NAME_SIZE];
	const char *state;
	uint64_t count;
};

struct record_settings settings = {
	.selection.pids = {(pid_t[]){SCRIPTED_PID}, 1, 1},
	.mode = MODE_WALL,
	.frames = FRAMES_NATIVE,
	.ptrace = PTRACE_USE_ALWAYS,
	.raw = true,
	.interval_usec = SLOT(1) / NSEC_PER_USEC,
	.window_usec = USEC_PER_SEC,
	.duration_usec = SLOT(SLOTS) / NSEC_PER_USEC,
};

/* The writer thread's, until the recorder has finished. */
static ARRAY(struct recorded_entry) entries;
static unsigned runs;
static struct stats stats;
static uint64_t declared_samples, timed_samples;
static char command[NAME_SIZE];

static sem_t windows_written, writer_may_go;

__attribute__((constructor)) static void init_semaphores(void)
{
	sem_init(&windows_written, 0, 0);
	sem_init(&writer_may_go, 0, 1);
}

void wait_for_window(void)
{
	sem_wait(&windows_written);
}

void stall_writer(void)
{
	sem_wait(&writer_may_go);
}

void resume_writer(void)
{
	sem_post(&writer_may_go);
}

static void keep_entry(const struct run *run, const struct window_entry *entry)
{
	const struct catalog *catalog = &run->catalog;
	const struct activity *activity = &entry->activity;
	const struct run_thread *thread = run_thread(run, activity->thread);
	frame_id leaf = catalog_stack(catalog, activity->stack).frames[0];
	struct recorded_entry kept = {.run = runs + 1,
				      .tid = thread->tid,
				      .state = state_words[activity->state],
				      .count = entry->count};
	snprintf(kept.thread, NAME_SIZE, "%s", thread->name);
	snprintf(kept.leaf, NAME_SIZE, "%s",
		 catalog_string(catalog, catalog_frame(catalog, leaf)->function));
	snprintf(kept.syscall, NAME_SIZE, "%s", catalog_string(catalog, activity->syscall));
	array_push(&entries, kept);
}

static bool keep_window(struct sink *sink, const struct run *run, const struct window *window,
			struct error *error)
{
	(void)sink, (void)error;
	stall_writer();
	resume_writer();
	array_for_each (entry, &window->entries)
		keep_entry(run, entry);
	array_for_each (sample, &window->raw)
		timed_samples += sample->count;
	sem_post(&windows_written);
	return true;
}

static bool keep_ending(struct sink *sink, const struct run *run, struct error *error)
{
	(void)sink, (void)error;
	runs++;
	declared_samples += run->ending.samples_total;
	for (size_t kind = 0; kind < STAT_COUNT; kind++)
		stats.totals[kind] += run->stats.totals[kind];
	command[0] = '\0';
	array_for_each (process, &run->processes)
		array_for_each (word, &process->command)
			snprintf(command, NAME_SIZE, "%s", *word);
	return true;
}

static struct recorder_outcome record_until(bool gives_up)
{
	static const struct sink_ops ops = {.window = keep_window, .end = keep_ending};
	struct sink sink = {&ops};
	struct error error = {0};
	struct recorder *recorder = recorder_start(&settings, &sink, &error);
	ck_assert_msg(recorder, "%s", error.message);
	struct recorder_outcome outcome = recorder_finish(recorder, &error);

	script_check_done();
	ck_assert(outcome.gave_up == gives_up && !outcome.output_failed);
	ck_assert_uint_eq(declared_samples, SAMPLES(0));
	ck_assert_uint_eq(timed_samples, SAMPLES(0));
	return outcome;
}

struct recorder_outcome record(void)
{
	return record_until(false);
}

struct recorder_outcome record_to_failure(void)
{
	return record_until(true);
}

static bool matches(const char *wanted, const char *text)
{
	return !wanted || strcmp(wanted, text) == 0;
}

uint64_t count_samples(struct sample_filter filter)
{
	uint64_t count = 0;
	array_for_each (entry, &entries)
		if ((!filter.run || filter.run == entry->run) &&
		    (!filter.tid || filter.tid == entry->tid) &&
		    matches(filter.thread, entry->thread) && matches(filter.leaf, entry->leaf) &&
		    matches(filter.state, entry->state) && matches(filter.syscall, entry->syscall))
			count += entry->count;
	return count;
}

unsigned recorded_runs(void)
{
	return runs;
}

uint64_t recorded_stat(enum stat_kind kind)
{
	return stats.totals[kind];
}

const char *recorded_command(void)
{
	return command;
}
