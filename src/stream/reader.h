/*
 * Reads JSONL streams into a sink, as if their runs were live. Input is untrusted, and an error in
 * it names the file and the line. The caller finishes the sink.
 *
 * Every run that begins also ends. One that was cut short has no ending.reason, and the totals of
 * its whole windows. A run from CPython's sampler has no windows, only frame_totals.
 */
#pragma once

#include "model/sink.h"

/* Receives one line for each thing that was skipped or missing. `warn` may be NULL. */
struct warnings {
	void (*warn)(void *context, const char *message);
	void *context;
};

/* Reads each file in turn; "-", or no path at all, is standard input. Modes must not differ. */
bool read_streams(char *const paths[], size_t count, struct sink *sink, struct warnings warnings,
		  struct error *error);

/* The pull interface: one file, a record at a time. */
struct reader;

enum read_status { READ_FAILED, READ_MORE, READ_DONE };

/* The descriptor, the sink and the name, which is for messages, stay the caller's. */
struct reader *reader_create(int fd, const char *name, struct sink *sink, struct warnings warnings);
/* Accepts NULL. */
void reader_destroy(struct reader *reader);
/* A step passes on at most one window, whose run lasts at least until the next step. */
enum read_status reader_step(struct reader *reader, struct error *error);
