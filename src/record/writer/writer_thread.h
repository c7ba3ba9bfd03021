/* The writer thread: symbolizes batches and feeds the sink, however slow that is. */
#pragma once

#include "model/sink.h"
#include "record/writer/batch.h"

struct writer_thread;

/*
 * Begins the first run at once, at the header's time. Borrows the sink and the header, which is
 * as for run_builder_init. Returns NULL with errno set on failure.
 */
struct writer_thread *writer_thread_start(const struct run *header, bool debuginfod,
					  struct sink *sink);
/* After the last batch: waits for the thread, and tells whether the sink took everything. */
bool writer_thread_finish(struct writer_thread *writer, struct error *error);

/* Whether a window is still queued. */
bool writer_thread_is_behind(struct writer_thread *writer);
/* Whether nothing at all is queued. */
bool writer_thread_is_idle(struct writer_thread *writer);
/* The time that a unit of work takes it of late, waits for the reader included; or 0. */
double writer_thread_unit_nsec(struct writer_thread *writer);
bool writer_thread_has_failed(struct writer_thread *writer);
/* Takes the batch, and never blocks. */
void writer_thread_submit(struct writer_thread *writer, struct batch *batch, bool last);

/* Becomes readable when the last batch is written and the sink is finished. */
int writer_thread_done_fd(const struct writer_thread *writer);
