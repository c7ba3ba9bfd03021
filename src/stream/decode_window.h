/* Decodes what happened in a run: each function adds one item to the decoder's window. */
#pragma once

#include "stream/decode.h"

decode_function decode_entry, decode_timed_sample, decode_level, decode_growth, decode_page_change,
	decode_heap_event, decode_lock_wait, decode_gil_holder, decode_holder_entry,
	decode_task_entry, decode_listed_task, decode_loop_block;
