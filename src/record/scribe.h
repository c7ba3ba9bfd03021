/* The writing thread: names what the sampler saw and feeds the sink, however slow that is. */
#pragma once

#include "model/sink.h"
#include "record/batch.h"
#include "record/settings.h"

struct scribe;

/* Begins the first run at once. Borrows the settings and the sink. May fail, with errno. */
struct scribe *scribe_create(const struct record_settings *settings, const word_list *command,
			     int64_t start_unix_usec, struct sink *sink);
/* After the last batch: waits for the thread, and tells whether the sink took everything. */
bool scribe_finish(struct scribe *scribe, struct error *error);

/* Whether a window is still waiting. The sampler then lets its window grow instead. */
bool scribe_is_behind(struct scribe *scribe);
/* Whether nothing at all is waiting. */
bool scribe_is_idle(struct scribe *scribe);
bool scribe_has_failed(struct scribe *scribe);
/* Takes the batch, and never blocks. */
void scribe_submit(struct scribe *scribe, struct batch *batch, bool last);

/* Becomes readable when the last batch is written and the sink is finished. */
int scribe_done_fd(const struct scribe *scribe);
