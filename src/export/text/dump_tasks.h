/* The tasks of a dump: equal ones together, and each under the one that awaits it. */
#pragma once

#include "export/text/dump_stack.h"
#include "model/window.h"

/* `tasks` are all those of one process. */
void put_tasks(struct stack_printer *printer, const struct listed_task *tasks, size_t count);
