/* Reads the stacks of a Ruby's threads: a copy of two ranges, which is decoded afterwards. */
#pragma once

#include "runtime/ruby/yjit.h"
#include "runtime/runtime.h"

struct ruby_reader;

/* It keeps the pointers. */
struct ruby_reader *ruby_reader_create(const struct runtime *runtime, const struct ruby_vm *vm,
				       const struct ruby_yjit *yjit);
void ruby_reader_destroy(struct ruby_reader *reader);

enum copy_result ruby_reader_copy(struct ruby_reader *reader, pid_t tid, bool held);
bool ruby_reader_decode(struct ruby_reader *reader, struct frame_list *frames);

/* The Ruby thread that a kernel thread runs, or 0. */
uint64_t ruby_reader_thread(struct ruby_reader *reader, pid_t tid);
