/* Which of a dump's tasks a view shows. */
#pragma once

#include "analysis/view_copier.h"

/*
 * A new array with a flag for each task of the list. As in a sample, a task's stack goes on through
 * those that await it, so patterns are tried on these too, and they are shown with it.
 */
bool *select_listed_tasks(struct view_copier *copier, const struct window *window);
