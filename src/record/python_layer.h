/* Puts a process's Python frames into its samples. There is one for each process and exec. */
#pragma once

#include "record/journal.h"

enum python_capture {
	PYTHON_NO_FRAMES, /* the thread runs no Python code, so its native stack is the sample */
	PYTHON_CAPTURED,
	PYTHON_TORN, /* it moved while it was read; the next tick carries the weight */
};

enum python_gil {
	PYTHON_GIL_UNKNOWN, /* no interpreter, or none yet */
	PYTHON_GIL_NONE,    /* an interpreter that runs without one */
	PYTHON_GIL_PRESENT,
};

struct python_layer;

struct python_layer *python_layer_create(struct journal *journal, pid_t pid);
void python_layer_destroy(struct python_layer *layer);
/* Prepares for native walks to be mixed in. It must come before the first probe. */
void python_layer_set_mixed(struct python_layer *layer);

/* Looks for an interpreter. It is called before each read, so it is cheap when nothing changed. */
void python_layer_probe(struct python_layer *layer, struct address_space *space, pid_t tid);
/* True once an interpreter is mapped, even if it has yet to start. */
bool python_layer_found(const struct python_layer *layer);

/* Copies what the thread's frames need. `held`: it is stopped, or is checked to stay waiting. */
enum python_capture python_layer_capture(struct python_layer *layer, pid_t tid, bool held);
/*
 * Decodes the latest capture, after the thread has gone on. With a native walk, the frames are
 * mixed. Returns 0 if the capture turns out to be torn.
 */
trace_id python_layer_trace(struct python_layer *layer, const struct walk *native);

/* With a GIL, `holder` is the tid that has it, or 0. With several, each holder has a turn. */
enum python_gil python_layer_gil(struct python_layer *layer, pid_t *holder);
/* The thread's Python name, or NULL. It holds until the next call. */
const char *python_layer_thread_name(struct python_layer *layer, pid_t tid);
