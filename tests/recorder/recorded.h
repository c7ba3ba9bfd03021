/* Runs the recorder on the scripted process, and keeps what reaches its sink. */
#pragma once

#include "../unit/unit.h"
#include "scripted_kernel.h"

#include "base/clock.h"
#include "record/recorder.h"

#include <sys/syscall.h>

/* Places for the scripted threads to be. */
function compute, render, await;

/* Recordings tick once in each of SLOTS slots. */
enum { SLOTS = 100 };
#define SLOT(number) ((int64_t)((number)*NSEC_PER_MSEC))

/* Wall mode, stops and one window, unless the test changes it. */
extern struct record_settings settings;

/* Also checks that the script ran whole, and that the output's totals and times agree. */
struct recorder_outcome record(void);
/* The same, for a recording that must give up. */
struct recorder_outcome record_to_failure(void);

/* Fields that are zero match everything. */
struct sample_filter {
	unsigned run; /* from 1 */
	pid_t tid;
	const char *thread;
	const char *leaf;
	const char *state;
	const char *syscall;
};

#define SAMPLES(...) count_samples((struct sample_filter){__VA_ARGS__})
uint64_t count_samples(struct sample_filter filter);

unsigned recorded_runs(void);
/* Summed over the runs. */
uint64_t recorded_stat(enum stat_kind kind);
/* The process's command as the last run ends. */
const char *recorded_command(void);

/* Steps for a script. The first waits for one more window than it did the last time. */
function wait_for_window, stall_writer, resume_writer;
