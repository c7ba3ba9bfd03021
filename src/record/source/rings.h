/*
 * Each thread's perf event and its ring. Rings are locked memory, of which a user has little. When
 * it runs out, all threads move to the small rings of one-shot events, and unused ones give way.
 */
#pragma once

#include "record/source/sampler.h"

/* What a thread's samples hold until its stack is known. */
enum { FIRST_STACK_BYTES = 16 * 1024 - PERF_SAMPLE_HEAD_BYTES };

struct rings_source;

struct rings_source *rings_source_of(const struct sampler *sampler);

/* Replaces a ring of another kind. Returns NULL after telling the policy that none can be had. */
struct perf_ring *rings_open(struct rings_source *rings, struct thread *thread,
			     enum perf_timing timing, uint32_t stack_bytes);
/* Returns NULL if none is open. A ring may be closed whenever another is opened. */
struct perf_ring *rings_find(struct rings_source *rings, const struct thread *thread);
void rings_close(struct rings_source *rings, const struct thread *thread);
/* The kernel refuses events to a thread that has begun to exit. */
bool rings_thread_is_exiting(const struct rings_source *rings, const struct thread *thread);
/* Tells the user why a thread has no ring. */
void rings_explain_lack(const struct rings_source *rings, const struct thread *thread);

/* For a ring that is not shared out from here. */
struct perf_settings rings_settings(const struct sampler *sampler, enum perf_timing timing,
				    uint32_t stack_bytes);
