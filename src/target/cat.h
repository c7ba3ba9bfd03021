/*
 * A child that copies its input to its output, and so lives as long as that input does. It is the
 * system's cat, which a kill by sprof's name or file misses; without one, it is sprof itself.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The argv[0] under which sprof must run cat_main. */
#define CAT_NAME "cat"

/* `output` may be -1 if no input ever comes. Returns 0 with errno set. */
pid_t cat_start(int input, int output, bool blocks_signals);
int cat_main(void);
