/*
 * Where the sampling thread notes what it sees. Nothing here blocks, names an address or
 * writes: the notes leave in batches.
 *
 * Ids hold for one run. When runs rotate, the epoch rises and every id that was kept must be
 * dropped, or carried over.
 */
#pragma once

#include "base/macros.h"
#include "record/batch.h"
#include "target/kernel.h"
#include "unwind/unwinder.h"

/* A place that needs no symbolizer. */
struct named_site {
	const char *function;
	const char *path;
	enum language language;
	int line; /* these four as in struct frame */
	int end_line;
	int column;
	int end_column;
};

struct journal;

struct journal *journal_create(int64_t interval_usec, bool keep_raw);
void journal_destroy(struct journal *journal);
/* Makes this moment the start of the first run. */
void journal_start_clock(struct journal *journal, int64_t nsec);

uint64_t journal_epoch(const struct journal *journal);
int64_t journal_start_unix_usec(const struct journal *journal);
/* A reading of the monotonic clock as a time in the current run. */
int64_t journal_time(const struct journal *journal, int64_t nsec);

/* A native frame among Python ones: dispatch functions that were inlined into it are hidden. */
site_id journal_mixed_site(struct journal *journal, const struct native_frame *frame);
site_id journal_named_site(struct journal *journal, const struct named_site *site);
/* A frame that is not code, such as "[unknown]". */
site_id journal_marker_site(struct journal *journal, const char *name);

/* At least one site, leaf first. */
trace_id journal_trace(struct journal *journal, const site_id *sites, size_t depth, bool truncated);
trace_id journal_native_trace(struct journal *journal, const struct walk *walk);
trace_id journal_marker_trace(struct journal *journal, const char *name, bool truncated);

/* For the strings of a window: system calls and allocators. */
string_id journal_word(struct journal *journal, const char *word);

/* Defines or renames a thread. */
thread_id journal_thread(struct journal *journal, pid_t pid, pid_t tid, const char *name);
/* Returns the new entry, for its command to be filled in. */
struct run_process *journal_process(struct journal *journal, pid_t pid, pid_t parent_pid);

/* Counts samples, the first of them taken at `nsec`. The activity's stack is a trace. */
void journal_count(struct journal *journal, const struct activity *activity, int64_t nsec,
		   uint64_t count);
/* For appending memory levels, growth, heap events and locks. It changes with each batch. */
struct window *journal_window(struct journal *journal);
void journal_add_stat(struct journal *journal, enum stat_kind kind, uint64_t amount);
uint64_t journal_samples(const struct journal *journal);

struct diagnostics *journal_diagnostics(struct journal *journal);

/* Takes out the new sites and notices, or returns NULL if there are none. */
struct batch *journal_cut_news(struct journal *journal);
/* Closes the window. The caller owns the batch. */
struct batch *journal_cut(struct journal *journal, int64_t nsec);
/* Closes the window and the run, and starts the next run. */
struct batch *journal_cut_run(struct journal *journal, int64_t nsec, struct run_ending ending);

/* The new ids for those of the run that `last` ended. Call them before handing `last` on. */
trace_id journal_carry_trace(struct journal *journal, const struct batch *last, trace_id trace);
string_id journal_carry_word(struct journal *journal, const struct batch *last, string_id word);
