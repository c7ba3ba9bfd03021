/* What a thread's time is divided into. A running thread is either on a CPU or queued for one. */
#pragma once

#include "model/window.h"

/* The first two have the numbers of the states. The page relies on these numbers too. */
enum phase { PHASE_CPU = STATE_RUNNING, PHASE_WAITING = STATE_WAITING, PHASE_QUEUED, PHASE_COUNT };

/* A bit for each phase. */
typedef unsigned phase_set;

enum {
	ONLY_CPU = 1 << PHASE_CPU,
	ONLY_WAITING = 1 << PHASE_WAITING,
	ONLY_QUEUED = 1 << PHASE_QUEUED,
	ONLY_RUNNING = ONLY_CPU | ONLY_QUEUED,
	ANY_PHASE = ONLY_RUNNING | ONLY_WAITING,
};

static inline enum phase phase_of(const struct activity *activity)
{
	return activity->queued ? PHASE_QUEUED : (enum phase)activity->state;
}

static inline bool phase_set_has(phase_set phases, enum phase phase)
{
	return phases & 1U << phase;
}

/* The set that a word of --state stands for, or 0. */
phase_set phase_set_named(const char *word);
/* That word; "" for ANY_PHASE. */
const char *phase_set_word(phase_set phases);
