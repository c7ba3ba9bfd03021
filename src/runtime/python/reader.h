/*
 * Reads the Python stacks of one process, each in two steps. The capture is all that has to
 * happen while the thread is held, and is usually one system call. Decoding comes afterwards.
 * Thread ids are those of sprof's pid namespace.
 */
#pragma once

#include "runtime/python/positions.h"
#include "runtime/python/runtime.h"

/* With no place it is a marker: "<GC>", or "[short calls]" where chain_confirm had to cut. */
struct python_frame {
	const char *function;
	const char *path;
	struct position_run *place; /* its tag is kept for as long as its code is cached */
	uint64_t anchor;	    /* see chain.h */
	bool line_lost;
};

/* It holds until the next capture. */
struct python_stack {
	ARRAY(struct python_frame) frames; /* leaf first; at least one */
	bool truncated;
};

enum python_read { READ_NO_FRAMES, READ_CAPTURED, READ_TORN };

struct python_reader;

/* `memory` must outlive it. Without `anchors`, those of the frames mean nothing. */
struct python_reader *python_reader_create(const struct python_runtime *runtime,
					   const struct memory *memory, bool anchors);
void python_reader_destroy(struct python_reader *reader);

/* Drops the cached code, and with it every tag. */
void python_reader_forget_code(struct python_reader *reader);

enum python_read python_reader_capture(struct python_reader *reader, pid_t tid, bool held);
/* Follows READ_CAPTURED. Returns NULL if the capture turns out to be torn. */
const struct python_stack *python_reader_decode(struct python_reader *reader);

/* A new string, or NULL if `threading` has no name for the thread. */
char *python_reader_thread_name(struct python_reader *reader, pid_t tid);
