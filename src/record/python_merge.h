/* Interleaves a thread's Python frames with its native ones, in call order. */
#pragma once

#include "runtime/python/dispatch.h"
#include "runtime/python/reader.h"
#include "unwind/unwinder.h"

/* One of the two is set, or neither: that is the seam between two stacks that did not fit. */
struct merged_frame {
	const struct python_frame *python;
	const struct native_frame *native;
};

/* Reused from sample to sample; all zeros at first. */
struct merged_stack {
	ARRAY(struct merged_frame) frames; /* leaf first */
	bool truncated;
};

/* `interpreter` is the image that `dispatch` describes. */
void python_merge(struct merged_stack *merged, const struct python_stack *python,
		  const struct walk *native, const struct image *interpreter,
		  const struct dispatch_table *dispatch);
