/* Chooses how the stack of a running thread is taken. */
#pragma once

#include "record/process/table.h"

enum method {
	METHOD_STOP, /* stop.c */
	METHOD_PERF, /* perf.c, or a runtime's frames read while the thread runs */
};

/* What the user and the system allow. */
struct capabilities {
	bool may_stop;
	bool has_perf_events;
};

/* What is known of the program that a process runs. */
struct program_history {
	bool harmed_by_stops;
};

enum method choose_method(const struct program_history *history,
			  const struct capabilities *capabilities);

/* Gathers what choose_method needs. */
struct policy {
	struct capabilities capabilities;
	struct diagnostics *diagnostics;
	struct process_part part;
};

void policy_init(struct policy *policy, struct process_table *table, bool may_stop);

enum method policy_method(const struct policy *policy, const struct process *process);
/* Looks for known dangers in a program that has been prepared. Cheap while its mappings stay. */
void policy_check_program(struct policy *policy, const struct process *process);
/* Disables stops until the next exec, if perf events can take over, and tells the user. */
void policy_note_harm(struct policy *policy, const struct process *process, const char *code,
		      const char *harm);
