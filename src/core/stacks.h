/* Builds the stack of each thread of a core: native, a runtime's or mixed. */
#pragma once

#include "core/core_file.h"
#include "record/stack/frame_kind.h"
#include "record/writer/buffer.h"
#include "runtime/runtime_set.h"

/* Set all but the last member. */
struct core_stacks {
	const struct core_file *core;
	const struct memory *memory;
	struct address_space *space;
	struct runtime_set *runtimes;
	struct sample_buffer *buffer;
	enum frame_kind frame_kind;

	size_t unreadable; /* threads whose runtime frames made no sense */
};

const struct raw_stack *core_stacks_build(struct core_stacks *stacks,
					  const struct core_thread *thread, bool is_in_call);
