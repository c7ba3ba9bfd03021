/*
 * Sees to it that each recorded program has a shim with a channel: it answers offers, attaches
 * where the shim was not preloaded, and tells the user what is still not seen.
 */
#pragma once

#include "heap/attach/attachment.h"
#include "record/source/heap_senders.h"
#include "record/source/sampler.h"

struct heap_programs {
	struct sampler *sampler;
	struct heap_senders *senders;
	struct process_part part;
	struct shim_file file; /* read at the first attach */
	bool had_offers;       /* from preloaded shims, whose children will make more */
	bool has_explained;    /* why allocations are missing */
};

enum coverage {
	COVERED,
	NOT_COVERED,
	MAY_CONNECT, /* at any moment, and a thread then waits for the next check */
	CONNECTING,  /* a thread is waiting */
};

void heap_programs_init(struct heap_programs *programs, struct sampler *sampler,
			struct heap_senders *senders);
void heap_programs_deinit(struct heap_programs *programs);

/* Attaches to every process that was named, or changes none. */
bool heap_programs_attach_all(struct heap_programs *programs, struct error *error);
/* After the thread's program has been confirmed. */
enum coverage heap_programs_check(struct heap_programs *programs, struct thread *thread);
/* Once: the text of its `maps` from before its attached shim started. Otherwise NULL. */
char *heap_programs_take_first_maps(struct heap_programs *programs, const struct process *process);
/* A preloaded shim has announced itself. */
void heap_programs_note_start(struct heap_programs *programs, const struct process *process);
void heap_programs_note_own_malloc(struct heap_programs *programs, const struct process *process);
/* At the end of the process, or else of the recording. Restores what an attach has changed. */
void heap_programs_leave(struct heap_programs *programs, const struct process *process,
			 bool is_alive);
