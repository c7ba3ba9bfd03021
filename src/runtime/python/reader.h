/*
 * Reads the Python stacks of one process, each in two steps. The copy is all that has to
 * happen while the thread is held, and is usually one system call. Decoding comes afterwards.
 * Thread ids are those of sprof's pid namespace.
 */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/python/frame_chain.h"
#include "runtime/runtime.h"

struct python_reader;

/* `memory` must outlive the reader. The frames' anchors are valid only with `anchors`. */
struct python_reader *python_reader_create(const struct python_runtime *runtime,
					   const struct memory *memory, bool anchors);
void python_reader_destroy(struct python_reader *reader);

enum copy_result python_reader_copy(struct python_reader *reader, pid_t tid, bool held);
/*
 * Follows COPY_TAKEN, and fills an empty list. Returns false if the copy turns out to be torn.
 * Markers are "<GC>", and "[short calls]" for the calls that were replaced during the copy.
 * `lines_lost` is increased for each frame whose instruction is not in its line table.
 */
bool python_reader_decode(struct python_reader *reader, struct frame_list *frames,
			  size_t *lines_lost);

/* Makes each later copy read the frames' variables. */
void python_reader_enable_locals(struct python_reader *reader);

/*
 * Reads the chain of a thread that stands still, without its code, and leaves the latest copy as it
 * is. Returns a snapshot for further reads about that thread, valid until the reader's next call.
 */
struct python_memory python_reader_walk(struct python_reader *reader, pid_t tid,
					struct frame_chain *chain);
/* The thread states as last read, or with `update` as they are now. */
const struct state_table *python_reader_states(struct python_reader *reader, bool update);

/* A new string, or NULL if `threading` has no name for the thread. */
char *python_reader_thread_name(struct python_reader *reader, pid_t tid);
