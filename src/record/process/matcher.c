#include "record/process/matcher.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/denial.h"
#include "target/procfs.h"

#include <string.h>

#define CANDIDATE_NSEC (4 * NSEC_PER_SEC)
/* A process that matches this soon after its fork was made to run that program. */
#define PROMPT_EXEC_NSEC (20 * NSEC_PER_MSEC)

enum { MOST_NAMES_IN_A_NOTICE = 8, MOST_NAMES = 1024 };
/* An idle process is seldom renamed or moved, and is checked in one scan of so many. */
enum { IDLE_SCANS = 16 };

void matcher_init(struct matcher *matcher, struct process_table *table,
		  const struct selection *selection)
{
	*matcher = (struct matcher){.table = table, .selection = selection};
}

void matcher_deinit(struct matcher *matcher)
{
	array_deinit(&matcher->candidates);
	map_deinit(&matcher->unreadable);
	interner_deinit(&matcher->unreadable_names);
}

static struct diagnostics *diagnostics_of(const struct matcher *matcher)
{
	return &matcher->table->programs.buffer->diagnostics;
}

static void note_unreadable(struct matcher *matcher, pid_t pid, const char *name)
{
	if (map_get(&matcher->unreadable, (uint64_t)pid))
		return;
	map_put(&matcher->unreadable, (uint64_t)pid, matcher);
	diagnostics_count(diagnostics_of(matcher), STAT_PROCESSES_UNREADABLE, 1);
	matcher->untold_count++;

	uint32_t known = interner_count(&matcher->unreadable_names);
	if (known == MOST_NAMES ||
	    interner_add(&matcher->unreadable_names, name, strlen(name)) <= known)
		return;
	if (!matcher->untold_reason) {
		struct denial denial = denial_read(pid);
		matcher->untold_reason = denial_explain(&denial);
	}
	array_push(&matcher->untold, xasprintf("%d (%s)", pid, name));
}

static void tell_unreadable(struct matcher *matcher)
{
	AUTO(word_list_deinit) word_list names = matcher->untold;
	AUTO_FREE char *reason = TAKE(matcher->untold_reason);
	size_t count = matcher->untold_count, shown = MIN(names.count, MOST_NAMES_IN_A_NOTICE);
	matcher->untold = (word_list){0};
	matcher->untold_count = 0;
	if (shown == 0)
		return;

	char list[MOST_NAMES_IN_A_NOTICE * (PROCESS_NAME_SIZE + 16)], *end = list;
	for (size_t i = 0; i < shown; i++)
		end = stpcpy(stpcpy(end, i > 0 ? ", " : ""), names.items[i]);
	if (count == 1)
		diagnostics_notice_again(diagnostics_of(matcher), "unreadable",
					 "%s may not be read, and is left out: %s", list, reason);
	else
		diagnostics_notice_again(
			diagnostics_of(matcher), "unreadable",
			"%zu processes may not be read, and are left out: %s%s; of "
			"the first, %s",
			count, list, count > shown ? " and others" : "", reason);
}

static bool may_read(struct matcher *matcher, pid_t pid)
{
	AUTO_CLOSE int memory = procfs_open("%d/mem", pid);
	if (memory >= 0 || (errno != EACCES && errno != EPERM))
		return true;
	/* The files of a leader that is exiting are root's too (task_dump_owner). */
	struct process_stat stat;
	if (!process_stat_read(pid, &stat) || stat.is_exiting)
		return false;
	if (thread_files_read_state(&(struct thread_files){.pid = pid, .tid = pid}) == THREAD_GONE)
		return true;
	note_unreadable(matcher, pid, stat.name);
	return false;
}

/* Adds the process or drops it. */
static void check(struct matcher *matcher, pid_t pid, const struct process_stat *stat,
		  int64_t born_nsec)
{
	struct process_table *table = matcher->table;
	struct process *process = process_table_find(table, pid);
	if (stat->is_kernel_thread || stat->is_exiting)
		return;
	bool matches = pid != getpid() && selection_matches(matcher->selection, pid, stat->name);
	if (process) {
		matcher->has_matched |= matches;
		if (process->is_matched && !matches)
			process_table_drop(table, process);
	} else if (matches && may_read(matcher, pid)) {
		process_table_add_match(table, pid, born_nsec);
		matcher->has_matched = true;
	} else {
		process_table_note_other_child(process_table_find(table, stat->parent_pid));
	}
}

void matcher_add_candidate(struct matcher *matcher, pid_t pid, int64_t born_nsec)
{
	array_push(&matcher->candidates, (struct candidate){pid, born_nsec, born_nsec});
}

/* Returns whether it is still a candidate. Each check comes at twice the age of the last. */
static bool check_candidate(struct matcher *matcher, struct candidate *candidate, int64_t now_nsec)
{
	struct process_stat stat;
	int64_t last_age_nsec = candidate->checked_nsec - candidate->born_nsec;
	if (now_nsec - candidate->born_nsec < 2 * last_age_nsec)
		return true;
	if (!process_stat_read(candidate->pid, &stat) || stat.is_exiting || stat.is_kernel_thread)
		return false;
	check(matcher, candidate->pid, &stat,
	      last_age_nsec < PROMPT_EXEC_NSEC ? candidate->born_nsec : 0);
	candidate->checked_nsec = MAX(now_nsec, candidate->born_nsec + NSEC_PER_MSEC / 2);
	return !matcher->selection->all && now_nsec - candidate->born_nsec < CANDIDATE_NSEC / 2;
}

void matcher_check_candidates(struct matcher *matcher, int64_t now_nsec)
{
	size_t kept = 0;
	array_for_each (candidate, &matcher->candidates)
		if (check_candidate(matcher, candidate, now_nsec))
			matcher->candidates.items[kept++] = *candidate;
	matcher->candidates.count = kept;
	tell_unreadable(matcher);
}

void matcher_scan(struct matcher *matcher, int64_t since_nsec)
{
	AUTO_ARRAY pid_list pids = {0};
	AUTO(map_deinit) struct map still_unreadable = {0};
	procfs_list(&pids, ".");
	array_for_each (pid, &pids) {
		struct process_stat stat;
		const struct process *process = process_table_find(matcher->table, *pid);
		bool stays = process &&
			     (matcher->selection->all ||
			      (process->is_idle && ((unsigned)*pid + matcher->scans) % IDLE_SCANS));
		if (!stays && process_stat_read(*pid, &stat))
			check(matcher, *pid, &stat,
			      stat.start_nsec > since_nsec ? MIN(stat.start_nsec, kernel_now())
							   : 0);
		if (map_get(&matcher->unreadable, (uint64_t)*pid))
			map_put(&still_unreadable, (uint64_t)*pid, matcher);
	}
	SWAP(matcher->unreadable, still_unreadable);
	matcher->scans++;
	tell_unreadable(matcher);
}

/* The kernel keeps this much of a name (TASK_COMM_LEN). */
static const char *hint_of_long_name(const struct selection *selection)
{
	enum { LONGEST_NAME = 15 };
	array_for_each (name, &selection->names)
		if (strlen(name->text) > LONGEST_NAME || strchr(name->text, '/'))
			return " (a name is the first 15 bytes of a program's file name)";
	return "";
}

void matcher_report_no_match(const struct matcher *matcher, bool is_final)
{
	if (matcher->has_matched || !selection_has_selectors(matcher->selection))
		return;
	struct selection selectors = *matcher->selection;
	selectors.pids.count = 0;
	AUTO_FREE char *options = selection_describe(&selectors);
	const char *which = interner_count(&matcher->unreadable_names) ? " that may be read" : "";
	const char *hint = hint_of_long_name(&selectors);
	if (is_final && matcher->selection->pids.count == 0)
		diagnostics_fail(diagnostics_of(matcher), "nothing_matched",
				 "no process%s matched %s%s; check it with ps -eo pid,comm,cgroup",
				 which, options, hint);
	else
		diagnostics_notice(diagnostics_of(matcher), "no_match",
				   "no process%s matches %s%s; any that starts is picked up", which,
				   options, hint);
}
