/* The JSON for each thing in the model. Every function returns a new reference. */
#pragma once

#include "model/sink.h"

#include <jansson.h>

/* The fields of a record, without those that all records have. */
json_t *encode_meta(const struct run *run);
json_t *encode_stats(const struct stats *stats, int64_t ts_usec);
json_t *encode_notice(const struct notice *notice);
json_t *encode_ending(const struct run_ending *ending, uint64_t samples_total);

/* The items of a record's list. String 0 is defined too, as "", so every frame has a path. */
json_t *encode_string(const struct run *run, string_id id);
json_t *encode_frame(const struct run *run, const struct frame *frame, frame_id id);
json_t *encode_late_name(const struct run *run, uint32_t row);
json_t *encode_file_digest(const struct run *run, uint32_t row);
/* `stream_ids` gives each frame's id in the stream, where addresses belong to stacks. */
json_t *encode_stack(const struct run *run, stack_id id, const frame_id *stream_ids);
json_t *encode_thread(const struct run *run, thread_id id);
json_t *encode_process(const struct run_process *process);
json_t *encode_entry(const struct run *run, const struct window_entry *entry);
json_t *encode_timed_sample(const struct run *run, const struct timed_sample *sample);
json_t *encode_level(const struct memory_level *level);
json_t *encode_growth(const struct run *run, const struct memory_growth *growth);
json_t *encode_page_change(const struct run *run, const struct page_change *change);
json_t *encode_heap_event(const struct run *run, const struct heap_event *event);
json_t *encode_lock_wait(const struct run *run, const struct lock_wait *wait);
json_t *encode_gil_holder(const struct run *run, thread_id thread);
json_t *encode_holder_entry(const struct run *run, const struct holder_entry *entry);
json_t *encode_task_entry(const struct run *run, const struct window_entry *entry);
json_t *encode_listed_task(const struct run *run, const struct listed_task *task);
json_t *encode_loop_block(const struct run *run, const struct loop_block *block);
json_t *encode_frame_total(const struct frame_total *total);
