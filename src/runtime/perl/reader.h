/* Reads a thread's frames: little while it stands still, and the rest afterwards. */
#pragma once

#include "runtime/perl/code.h"
#include "runtime/perl/contexts.h"
#include "runtime/perl/threads.h"

struct perl_frame {
	struct perl_call call;
	struct perl_code *sub;	     /* NULL for top-level code, or if it is lost */
	struct perl_code *statement; /* NULL if it is lost */
	bool is_compiling;	     /* its statement is the line that is being compiled */
};

struct perl_reader {
	const struct runtime *runtime;
	const struct perl_build *build;
	struct perl_threads threads;
	struct perl_code_cache codes;

	/* The latest read. */
	struct perl_thread *thread;
	struct snapshot snapshot;
	struct perl_calls calls, later_calls;
	ARRAY(struct perl_frame) frames;
	ARRAY(uint32_t) memo_rows;
};

/* The caller then sets `threads.first`. */
void perl_reader_init(struct perl_reader *reader, const struct runtime *runtime,
		      const struct perl_build *build);
void perl_reader_deinit(struct perl_reader *reader);

enum copy_result perl_reader_copy(struct perl_reader *reader, pid_t tid, bool held);
bool perl_reader_decode(struct perl_reader *reader, struct frame_list *frames);
