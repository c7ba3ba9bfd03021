/*
 * Perf events that threads pass on to the threads and processes that they start, so that the
 * kernel reports on those from their first instruction. Such an event can be read only through one
 * ring for each CPU (perf_mmap), and so takes a descriptor for each.
 */
#pragma once

#include "target/mappings.h"
#include "target/perf_records.h"

enum report_kind {
	REPORT_FORK, /* of a thread or a process */
	REPORT_EXIT, /* or an exec that gains privileges, which removes the events */
	REPORT_NAME,
	REPORT_EXEC,
	REPORT_MAPPING, /* of code */
	REPORT_SWITCH_IN,
	REPORT_PREEMPTION,
	REPORT_SLEEP,
	REPORT_SAMPLE,
	REPORT_LOSS, /* a ring was full, so that reports of any thread are missing */
};

/* What it points to holds until the next report. */
struct thread_report {
	enum report_kind kind;
	int64_t time_nsec;
	pid_t pid;
	pid_t tid;
	pid_t parent_pid; /* these two of the thread that forked */
	pid_t parent_tid;
	const char *name;
	struct mapping mapping;
	const struct perf_sample *sample;
	uint64_t lost;
};

struct inherited_settings {
	struct perf_contents contents;
	int64_t period_nsec;
	bool follows_forks; /* if not, Linux 5.13 and later pass the events on to threads alone */
};

struct inherited_events;

/* Maps the rings. Returns NULL with errno set. */
struct inherited_events *inherited_events_create(const struct inherited_settings *settings);
/* Accepts NULL. */
void inherited_events_destroy(struct inherited_events *events);

/* Returns false with errno set. */
bool inherited_events_attach(struct inherited_events *events, pid_t tid);
/* Removes the events from every thread that has them. Their reports can still be read. */
void inherited_events_detach_all(struct inherited_events *events);
size_t inherited_events_descriptors(const struct inherited_events *events);
/* For how long the rings can safely be left unread. */
int64_t inherited_events_span_nsec(const struct inherited_events *events);

/* Gives the reports up to that time, in its order. Call it until it returns false. */
bool inherited_events_next(struct inherited_events *events, int64_t until_nsec,
			   struct thread_report *report);
