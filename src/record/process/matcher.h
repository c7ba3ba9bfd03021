/* Keeps the process table in step with the selectors, as processes start, exec, rename and move. */
#pragma once

#include "base/interner.h"
#include "record/process/table.h"
#include "target/process_stat.h"
#include "target/selection.h"

/* A young process, whose name or cgroup is likely to change. */
struct candidate {
	pid_t pid;
	int64_t born_nsec;
	int64_t checked_nsec;
};

struct matcher {
	struct process_table *table;
	const struct selection *selection;
	ARRAY(struct candidate) candidates;
	unsigned scans;
	bool has_matched; /* a process that could be read */

	struct map unreadable; /* the pids that have been counted */
	struct interner unreadable_names;
	word_list untold; /* "PID (NAME)", for each name that is new */
	size_t untold_count;
	char *untold_reason;
};

void matcher_init(struct matcher *matcher, struct process_table *table,
		  const struct selection *selection);
void matcher_deinit(struct matcher *matcher);

/* A process that has just started. It may be in the table already. */
void matcher_add_candidate(struct matcher *matcher, pid_t pid, int64_t born_nsec);
/* Cheap enough for every tick. */
void matcher_check_candidates(struct matcher *matcher, int64_t now_nsec);
/* Checks every process. One that started after `since_nsec` counts from its start. */
void matcher_scan(struct matcher *matcher, int64_t since_nsec);

/* Says that nothing matches, if that is so. With `is_final`, that fails the recording. */
void matcher_report_no_match(const struct matcher *matcher, bool is_final);
