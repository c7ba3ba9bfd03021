/*
 * Notices new threads and processes. /proc/loadavg ends with the id that was handed out last, so
 * one short read says whether anything was born, however many threads there are.
 */
#pragma once

#include "target/procfs.h"

struct birth {
	pid_t tid;
	pid_t pid;
	pid_t parent_pid;
};

/* An id that /proc does not show: its owner is gone already, or is still being made. */
struct awaited_id {
	pid_t id;
	unsigned polls;
};

struct birth_watch {
	int loadavg_fd;
	pid_t last_id;
	bool trusted; /* some containers put a made-up loadavg in its place */
	ARRAY(struct awaited_id) awaited;
	ARRAY(struct birth) births; /* what the latest poll found, oldest first */
};

/* Watches for ids after `last_id`, or with 0, for those handed out from now on. */
void birth_watch_init(struct birth_watch *watch, pid_t last_id);
void birth_watch_deinit(struct birth_watch *watch);

/* Call it before polling, from a thread that has only just been started: its id tests the file. */
void birth_watch_test(struct birth_watch *watch);
/* Returns false if births may have been missed, so that /proc must be listed instead. */
bool birth_watch_poll(struct birth_watch *watch);

/* Returns false if there is no such thread. */
bool birth_describe(pid_t tid, struct birth *birth);
