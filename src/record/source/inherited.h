/*
 * Keeps inherited perf events on the threads that start brief threads or processes. They sample
 * every thread that has them, so they are removed as soon as they mostly sample older ones.
 */
#pragma once

#include "record/source/sampler.h"

struct inherited_source;

struct inherited_source *inherited_source_of(const struct sampler *sampler);

/* Whether the reports tell all that a poll of the thread now could. */
bool inherited_covers_poll(const struct inherited_source *inherited, const struct thread *thread);
/* For a thread that is followed. */
void inherited_sample_running(struct inherited_source *inherited, struct thread *thread,
			      const struct schedstat *now);

/* For `config.early_events`, before a command's exec. Returns NULL if they are of no use. */
struct inherited_events *inherited_attach_early(const struct sampler_config *config);
