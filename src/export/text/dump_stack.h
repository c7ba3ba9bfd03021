/* One stack of a dump, with the source line and the variables of each frame. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "model/run.h"

#include <stdio.h>

/* Set the first three members; the rest starts as zeros. */
struct stack_printer {
	FILE *file;
	const struct run *run;
	const struct map *processes; /* from latest_processes */

	struct table sources; /* by process, path and module */
};

void stack_printer_deinit(struct stack_printer *printer);

/* Returns the bytes that it wrote. */
int put_printable(FILE *file, const char *text);
/* Such as "main  at prog.c:12". */
void put_frame(const struct stack_printer *printer, const struct frame *frame);

void put_stack(struct stack_printer *printer, int32_t pid, stack_id id, int indent);
