/*
 * sprof takes its signals from a descriptor, so that none can stop or end it while a thread of
 * the target is attached.
 */
#pragma once

#include "target/launch.h"

/* Blocks them, and notes what a launched command must get back. Returns -1 with errno set. */
int signals_take_over(bool launches, struct inheritance *inheritance);
/* Returns 0 if none is waiting. */
int signals_next(int fd);
/* Forgets an instance of the signal that is waiting, and returns whether there was one. */
bool signals_discard(int signal);

bool signal_stops(int signal);
/* Does what the signal does by default. After a stop, returns once sprof is continued. */
void signals_raise_default(int number);

/* Whether sprof has a terminal, and is the job in its foreground. */
bool in_foreground(void);
/* Whether standard error is the terminal of a session in which another job has the foreground. */
bool in_background(void);
