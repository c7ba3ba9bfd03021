/* Every thread's stack at one moment, with identical ones grouped and deadlocks first. */
#pragma once

#include "model/window.h"

#include <stdio.h>

/* The window holds one sample of each thread. */
void write_dump(FILE *file, const struct run *run, const struct window *window);
