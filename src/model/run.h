/* One recording: what was sampled and how, and the definitions that its windows refer to. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "model/catalog.h"
#include "model/stats.h"
#include "model/word_list.h"

/* A thread's number within its run, dense from 1. */
typedef uint32_t thread_id;

enum { RUN_ID_DIGITS = 32, NO_EXIT_CODE = -1 };

struct label {
	char *key;
	char *value;
};

struct run_thread {
	int32_t pid;
	int32_t tid;
	char *name; /* the latest; "" if never named */
};

/* A process as it was first seen, or after a change; the latest for a pid holds. */
struct run_process {
	int32_t pid;
	int32_t parent_pid;	 /* 0 when unknown */
	word_list command;	 /* or the title that it has given itself */
	char *cgroup;		 /* NULL when unknown */
	int64_t start_unix_usec; /* only while a dump is taken; else 0 */
};

/* It is its own key, so it has no padding. */
struct jit_address {
	int64_t pid;
	uint64_t address;
};

/* Tells whether a source file is still what it was. It has no padding. */
struct file_digest {
	uint32_t size;
	uint32_t crc32;
};

struct frame_total {
	frame_id frame;
	uint64_t self;
	uint64_t cumulative;
};

struct run_ending {
	const char *reason; /* static or in the catalog; NULL for a stream that was cut short */
	int64_t duration_usec;
	uint64_t samples_total;
	int exit_code; /* or NO_EXIT_CODE */
	int signal;    /* or 0 */
};

/* What a core file says of its process's end. */
struct core_origin {
	char *path;	/* NULL unless the run was read from a core file */
	int32_t signal; /* or 0 */
	int32_t tid;	/* that took it, or 0 */
	bool has_fault_address;
	uint64_t fault_address;
};

/* "SIGSEGV" or the like; NULL for a signal that does not end a process with a core file. */
const char *core_signal_name(int signal);

struct run {
	/* Set before the run begins. Zero or NULL is unknown. */
	char id[RUN_ID_DIGITS + 1];
	enum mode mode;
	int64_t interval_usec;
	int64_t heap_interval_bytes;
	int64_t memory_interval_usec; /* nonzero if resident memory is tracked */
	bool tracks_pages;	      /* if not, as in the first release, all growth is estimated */
	bool samples_tasks;
	struct core_origin core;
	int64_t start_unix_usec;
	int32_t pid;
	word_list command;
	char *host;
	char *sprof_version;
	ARRAY(struct label) labels;

	/* These only grow, so a sink finds what is new by remembering a count. */
	struct catalog catalog;
	struct table late_names;   /* by struct jit_address: the string_id of its function */
	struct table file_digests; /* by the string_id of a path */
	struct table threads;
	ARRAY(thread_id) thread_changes; /* a thread is listed when added and when renamed */
	size_t processes_added;
	ARRAY(struct run_process) processes; /* those added, less some that later ones replaced */

	struct stats stats; /* as of the latest window */

	/* Set before the run ends. */
	struct run_ending ending;
	ARRAY(struct frame_total) frame_totals; /* only for foreign streams, which hold no stacks */
};

void run_init(struct run *run);
void run_deinit(struct run *run);

void run_choose_id(struct run *run);
void run_add_label(struct run *run, const char *key, const char *value);

/* Names generated code whose frames were added without a name. The first name holds. */
void run_add_late_name(struct run *run, struct jit_address code, string_id function);

/* The first digest of a path holds. */
void run_add_file_digest(struct run *run, string_id path, struct file_digest digest);

/* Finds or adds the thread. A name other than NULL becomes its name. */
thread_id run_add_thread(struct run *run, int32_t pid, int32_t tid, const char *name);
/* Returns 0 for a thread that the run does not have. */
thread_id run_find_thread(const struct run *run, int32_t pid, int32_t tid);
/* The pointer holds until a thread is added. */
const struct run_thread *run_thread(const struct run *run, thread_id id);

/* Appends a copy. */
void run_add_process(struct run *run, const struct run_process *process);
/* struct run_process by pid. It points into the run, which must not change meanwhile. */
struct map latest_processes(const struct run *run);
/* Keeps only the latest entry of each pid. Every sink must have seen the others. */
void run_drop_replaced_processes(struct run *run);

struct run_process run_process_copy(const struct run_process *process);
void run_process_deinit(struct run_process *process);
