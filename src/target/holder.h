/*
 * A thread that runs an action on a chosen CPU, while its caller waits. Whatever ran there is
 * preempted, and so stands still without a signal. One caller at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct holder;

struct holder_task {
	void (*action)(void *context);
	void *context;
	int cpu;
	int trigger_fd;	    /* the action waits until this is readable; or -1 */
	int64_t delay_nsec; /* and then for this long, on a timer of that CPU */
};

/* It inherits the caller's priority. Returns NULL with errno set. */
struct holder *holder_create(void);
/* Accepts NULL. */
void holder_destroy(struct holder *holder);

/* Returns false if sprof may not run on that CPU. Otherwise holder_await must follow. */
bool holder_post(struct holder *holder, const struct holder_task *task);
/* Returns whether the action ran. One that has not begun by `until_nsec` never will. */
bool holder_await(struct holder *holder, int64_t until_nsec);
