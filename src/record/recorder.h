/*
 * Records a target into a sink, on threads of its own. The caller blocks SIGCHLD, and any signal
 * that would stop or end sprof, before it starts one.
 */
#pragma once

#include "model/sink.h"
#include "record/settings.h"

struct recorder_progress {
	int64_t elapsed_usec;
	uint64_t samples;
	uint64_t threads;
};

struct recorder;

/* Borrows the settings and the sink. */
struct recorder *recorder_start(const struct record_settings *settings, struct sink *sink,
				struct error *error);

/* Asks for the recording to end. `reason` is a literal, for the run's ending. */
void recorder_stop(struct recorder *recorder, const char *reason);
/* Becomes readable when everything is written. */
int recorder_done_fd(const struct recorder *recorder);
struct recorder_progress recorder_progress(const struct recorder *recorder);

/* Between these two, no thread of the target is attached, so sprof itself may be stopped. */
void recorder_pause(struct recorder *recorder);
void recorder_resume(struct recorder *recorder);

struct recorder_outcome {
	bool target_ended;
	bool stopped;	    /* by the duration, or on request */
	bool gave_up;	    /* a fatal notice said why */
	bool output_failed; /* `error` says why */
};

/* Waits for the end, and frees the recorder. */
struct recorder_outcome recorder_finish(struct recorder *recorder, struct error *error);
