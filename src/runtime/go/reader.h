/* Reads one goroutine of a process that keeps running. */
#pragma once

#include "runtime/go/backtrace.h"
#include "runtime/go/program.h"
#include "runtime/task.h"

/* Set the first three members; the rest starts as zeros. */
struct go_reader {
	struct go_program *program; /* which is described by the first read */
	const struct memory *memory;
	uint64_t bias;

	ARRAY(uint8_t) copies;
	go_site_list found;
	char *mutex_wait; /* the latest task's reason, if it names a mutex */
};

void go_reader_deinit(struct go_reader *reader);

/* `address` is that of a g. */
enum task_result go_reader_read(struct go_reader *reader, uint64_t address, struct task *task);
