#include "stream/decode_window.h"

#include <inttypes.h>
#include <string.h>

static string_id get_string(struct decoder *decoder, struct fields *fields, const char *key)
{
	return decoder_add_string(decoder, get_text(fields, key));
}

/* A process is known by its first thread. */
static thread_id need_process(struct decoder *decoder, struct fields *fields)
{
	int32_t pid = need_int32(fields, "pid");
	return run_add_thread(&decoder->run, pid, pid, NULL);
}

static struct activity need_activity_of(struct decoder *decoder, struct fields *fields,
					thread_id thread)
{
	const char *word = need_text(fields, "state");
	int state = word_index(state_words, word);
	if (state < 0)
		fields_fail(fields, "\"state\" is \"%.40s\", but must be running or waiting", word);
	bool waits = state == STATE_WAITING;
	return (struct activity){
		.thread = thread,
		.stack = need_id(&decoder->stacks, fields, "stack_id"),
		.state = (uint32_t)state,
		.syscall = waits ? get_string(decoder, fields, "syscall") : 0,
		.queued = state == STATE_RUNNING && get_flag(fields, "queued"),
		.waits_on = waits ? get_string(decoder, fields, "waits_on") : 0,
	};
}

static struct activity need_activity(struct decoder *decoder, struct fields *fields)
{
	return need_activity_of(decoder, fields, need_thread(decoder, fields, NULL));
}

static struct activity need_process_activity(struct decoder *decoder, struct fields *fields)
{
	return need_activity_of(decoder, fields, need_process(decoder, fields));
}

void decode_entry(struct decoder *decoder, struct fields *fields)
{
	struct window_entry entry = {
		.activity = need_activity(decoder, fields),
		.count = need_summed(fields, "count", &decoder->samples, most_samples(decoder)),
	};
	if (entry.count > 0)
		array_push(&decoder->window.entries, entry);
}

void decode_timed_sample(struct decoder *decoder, struct fields *fields)
{
	struct timed_sample sample = {
		.ts_usec = need_number(fields, "ts_usec"),
		.activity = need_activity(decoder, fields),
		.count = need_summed(fields, "count", &decoder->raw_samples, most_samples(decoder)),
	};
	if (sample.count > 0)
		array_push(&decoder->window.raw, sample);
}

void decode_level(struct decoder *decoder, struct fields *fields)
{
	struct memory_level level = {
		.ts_usec = need_number(fields, "ts_usec"),
		.pid = need_int32(fields, "pid"),
		.anonymous_bytes = (uint64_t)need_number(fields, "anonymous_bytes"),
		.file_bytes = (uint64_t)need_number(fields, "file_bytes"),
		.shared_bytes = (uint64_t)need_number(fields, "shared_bytes"),
	};
	array_push(&decoder->window.levels, level);
}

void decode_growth(struct decoder *decoder, struct fields *fields)
{
	struct memory_growth growth = {
		.ts_usec = need_number(fields, "ts_usec"),
		.thread = need_thread(decoder, fields, NULL),
		.stack = need_id(&decoder->stacks, fields, "stack_id"),
		.bytes = need_summed(fields, "bytes", &decoder->bytes, MAX_NUMBER),
		.estimated = get_flag(fields, "estimated"),
	};
	array_push(&decoder->window.growth, growth);
}

void decode_page_change(struct decoder *decoder, struct fields *fields)
{
	struct page_change change = {
		.ts_usec = need_number(fields, "ts_usec"),
		.thread = need_thread(decoder, fields, NULL),
		.stack = need_id(&decoder->stacks, fields, "stack_id"),
		.bytes = need_summed(fields, "bytes", &decoder->page_bytes, MAX_NUMBER),
		.estimated = get_flag(fields, "estimated"),
		.released = get_flag(fields, "released"),
	};
	if (change.released)
		change.age_usec = need_number(fields, "age_usec");
	array_push(&decoder->window.pages, change);
}

static void need_allocation(struct decoder *decoder, struct fields *fields,
			    struct heap_event *event)
{
	if (event->id <= decoder->last_allocation)
		fields_fail(fields, "alloc_id %" PRIu64 " is not above the one before", event->id);
	decoder->last_allocation = event->id;
	map_put(&decoder->live_allocations, event->id, decoder);
	event->thread = need_thread(decoder, fields, NULL);
	event->stack = need_id(&decoder->stacks, fields, "stack_id");
	event->allocator = decoder_add_string(decoder, need_text(fields, "allocator"));
	event->size = (uint64_t)need_number(fields, "size");
	event->bytes = need_summed(fields, "bytes", &decoder->bytes, MAX_NUMBER);
	event->carried = get_flag(fields, "carried");
}

static void need_free(struct decoder *decoder, struct fields *fields, struct heap_event *event)
{
	if (!map_remove(&decoder->live_allocations, event->id))
		fields_fail(fields, "undefined id %" PRIu64 " in \"alloc_id\"", event->id);
	event->is_free = true;
	event->at_exit = get_flag(fields, "at_exit");
}

void decode_heap_event(struct decoder *decoder, struct fields *fields)
{
	const char *kind = need_text(fields, "event");
	bool is_free = strcmp(kind, "free") == 0;
	if (!is_free && strcmp(kind, "alloc") != 0)
		return;
	struct heap_event event = {
		.ts_usec = need_number(fields, "ts_usec"),
		.id = (uint64_t)need_number(fields, "alloc_id"),
	};
	(is_free ? need_free : need_allocation)(decoder, fields, &event);
	array_push(&decoder->window.heap, event);
}

void decode_lock_wait(struct decoder *decoder, struct fields *fields)
{
	struct lock_wait wait = {
		.thread = need_thread(decoder, fields, NULL),
		.owner_pid = get_int32(fields, "owner_pid", 0),
		.owner_tid = get_int32(fields, "owner_tid", 0),
		.address = need_address(fields, "address"),
		.name = get_string(decoder, fields, "name"),
		.deadlocked = get_flag(fields, "deadlocked"),
		.timed = get_flag(fields, "timed"),
	};
	array_push(&decoder->window.locks, wait);
}

void decode_gil_holder(struct decoder *decoder, struct fields *fields)
{
	array_push(&decoder->window.gil_holders, need_thread(decoder, fields, NULL));
}

static struct activity need_holder(struct decoder *decoder, struct fields *fields)
{
	json_t *entry = fields->object, *object = get_typed(fields, "holder", JSON_OBJECT);
	if (!object) {
		fields_fail(fields, "\"holder\" is missing");
		return (struct activity){0};
	}
	fields->object = object;
	bool has_thread = json_object_get(object, "tid") != NULL;
	struct activity holder = need_activity_of(
		decoder, fields, has_thread ? need_thread(decoder, fields, NULL) : 0);
	fields->object = entry;
	return holder;
}

void decode_holder_entry(struct decoder *decoder, struct fields *fields)
{
	struct holder_entry entry = {
		.holding.waiter = need_process_activity(decoder, fields),
		.holding.holder = need_holder(decoder, fields),
		.holding.through = get_string(decoder, fields, "through"),
		.holding.deadlocked = get_flag(fields, "deadlocked"),
		.count = need_summed(fields, "count", &decoder->holder_samples,
				     most_samples(decoder)),
	};
	if (entry.count > 0)
		array_push(&decoder->window.holders, entry);
}

void decode_task_entry(struct decoder *decoder, struct fields *fields)
{
	struct window_entry entry = {
		.activity = need_process_activity(decoder, fields),
		.count =
			need_summed(fields, "count", &decoder->task_samples, most_samples(decoder)),
	};
	if (entry.count > 0)
		array_push(&decoder->window.tasks, entry);
}

void decode_listed_task(struct decoder *decoder, struct fields *fields)
{
	struct listed_task task = {
		.activity = need_process_activity(decoder, fields),
		.kind = decoder_add_string(decoder, need_text(fields, "kind")),
		.name = get_string(decoder, fields, "name"),
		.id = (uint64_t)need_number(fields, "task_id"),
		.awaited_by = (uint64_t)get_number(fields, "awaited_by", 0),
		.creator = get_id(&decoder->stacks, fields, "creator_stack_id"),
	};
	array_push(&decoder->window.task_list, task);
}

void decode_loop_block(struct decoder *decoder, struct fields *fields)
{
	struct loop_block block = {
		.ts_usec = need_number(fields, "ts_usec"),
		.duration_usec = (int64_t)need_summed(fields, "duration_usec",
						      &decoder->blocked_usec, MAX_NUMBER),
		.activity = need_activity(decoder, fields),
	};
	array_push(&decoder->window.loop_blocks, block);
}
