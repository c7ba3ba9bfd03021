/* What is read from Ruby's machine code, with one file for each architecture. */
#pragma once

#include "image/spans.h"
#include "unwind/cursor.h"

enum { RUBY_GETTER_LIMIT = 6 };

/* A function that only follows pointers, such as rb_during_gc. Check what it leads to. */
struct ruby_getter {
	uint64_t start; /* an address in the image; 0 if it starts from the result of a call */
	int32_t offsets[RUBY_GETTER_LIMIT]; /* of each load, from the result of the one before */
	size_t count;
	bool is_whole; /* it was read up to its return */
};

struct ruby_getter ruby_read_getter(const struct image *image, uint64_t entry);

struct ruby_call {
	uint64_t callee;
	bool is_tail_call;
};

typedef ARRAY(struct ruby_call) ruby_call_list;

/* Appends a function's direct calls, in the order of its code. */
void ruby_list_calls(const struct image *image, const struct span *function, ruby_call_list *calls);

/*
 * The return address of a function's second call, if a third follows at once and so overwrites it
 * on the stack. Otherwise it is 0.
 */
uint64_t ruby_return_of_timed_call(const struct image *image, uint64_t entry);

/* The `step` of a runtime, for the code that YJIT generates. `ruby` is the interpreter's image. */
enum step ruby_step_over_yjit(const struct image *ruby, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller);

/* The size of a pthread_mutex_t in glibc. In musl it is 40 bytes everywhere. */
extern const unsigned ruby_glibc_mutex_size;
