#include "lib/event.h"

#include <string.h>

enum { UNKNOWN = -1 };

static void add_sample(event_list *events, const struct run *run, struct activity activity,
		       uint64_t count, int64_t start_usec, int64_t end_usec)
{
	array_push(events,
		   (struct sprof_event){SPROF_SAMPLE, run, start_usec, activity.thread,
					activity.stack, .sample = {activity, count, end_usec}});
}

static void add_samples(event_list *events, const struct run *run, const struct window *window)
{
	if (window_is_timed(window)) {
		array_for_each (sample, &window->raw)
			add_sample(events, run, sample->activity, sample->count, sample->ts_usec,
				   sample->ts_usec + (int64_t)sample->count * run->interval_usec);
		return;
	}
	array_for_each (entry, &window->entries)
		add_sample(events, run, entry->activity, entry->count, window->start_usec,
			   window->end_usec);
}

void add_window_events(event_list *events, const struct run *run, const struct window *window)
{
	add_samples(events, run, window);
	array_for_each (entry, &window->tasks)
		array_push(events, (struct sprof_event){SPROF_TASK_SAMPLE, run, window->start_usec,
							0, entry->activity.stack,
							.sample = {entry->activity, entry->count,
								   window->end_usec}});
	array_for_each (level, &window->levels)
		array_push(events, (struct sprof_event){SPROF_MEMORY, run, level->ts_usec,
							.level = *level});
	array_for_each (growth, &window->growth)
		array_push(events,
			   (struct sprof_event){
				   SPROF_GROWTH, run, growth->ts_usec, growth->thread,
				   growth->stack,
				   .resident = {growth->bytes,
						growth->estimated || !run->tracks_pages, UNKNOWN}});
	array_for_each (change, &window->pages)
		array_push(events,
			   (struct sprof_event){
				   change->released ? SPROF_RELEASE : SPROF_TOUCH, run,
				   change->ts_usec, change->thread, change->stack,
				   .resident = {change->bytes, change->estimated,
						change->released ? change->age_usec : UNKNOWN}});
	array_for_each (heap, &window->heap)
		array_push(events,
			   (struct sprof_event){heap->is_free ? SPROF_FREE : SPROF_ALLOCATION, run,
						heap->ts_usec, heap->thread, heap->stack,
						.heap = *heap});
}

enum sprof_kind sprof_kind_of(const struct sprof_event *event)
{
	return event->kind;
}

static int64_t if_positive(int64_t number)
{
	return number > 0 ? number : UNKNOWN;
}

static const char *if_present(const struct sprof_event *event, string_id id)
{
	return id ? catalog_string(&event->run->catalog, id) : NULL;
}

static int64_t level_number(const struct memory_level *level, enum sprof_number_key key)
{
	switch (key) {
	case SPROF_PID:
		return level->pid;
	case SPROF_BYTES:
		return (int64_t)(level->anonymous_bytes + level->file_bytes + level->shared_bytes);
	case SPROF_ANONYMOUS_BYTES:
		return (int64_t)level->anonymous_bytes;
	case SPROF_FILE_BYTES:
		return (int64_t)level->file_bytes;
	case SPROF_SHARED_BYTES:
		return (int64_t)level->shared_bytes;
	default:
		return UNKNOWN;
	}
}

static int64_t heap_number(const struct heap_event *heap, enum sprof_number_key key)
{
	switch (key) {
	case SPROF_ALLOCATION_ID:
		return (int64_t)heap->id;
	case SPROF_BYTES:
		return heap->is_free ? UNKNOWN : (int64_t)heap->bytes;
	case SPROF_SIZE:
		return heap->is_free ? UNKNOWN : (int64_t)heap->size;
	case SPROF_CARRIED:
		return heap->is_free ? UNKNOWN : heap->carried;
	case SPROF_AT_EXIT:
		return heap->is_free ? heap->at_exit : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

static int64_t number_of_kind(const struct sprof_event *event, enum sprof_number_key key)
{
	switch (event->kind) {
	case SPROF_SAMPLE:
	case SPROF_TASK_SAMPLE:
		if (key == SPROF_PID)
			return run_thread(event->run, event->sample.activity.thread)->pid;
		if (key == SPROF_END_USEC)
			return event->sample.end_usec;
		if (key == SPROF_QUEUED)
			return event->sample.activity.queued;
		return key == SPROF_COUNT ? (int64_t)event->sample.count : UNKNOWN;
	case SPROF_MEMORY:
		return level_number(&event->level, key);
	case SPROF_GROWTH:
	case SPROF_TOUCH:
	case SPROF_RELEASE:
		if (key == SPROF_ESTIMATED)
			return event->resident.estimated;
		if (key == SPROF_AGE_USEC)
			return event->resident.age_usec;
		return key == SPROF_BYTES ? (int64_t)event->resident.bytes : UNKNOWN;
	default:
		return heap_number(&event->heap, key);
	}
}

int64_t sprof_number(const struct sprof_event *event, enum sprof_number_key key)
{
	const struct run *run = event->run;
	switch (key) {
	case SPROF_START_UNIX_USEC:
		return if_positive(run->start_unix_usec);
	case SPROF_INTERVAL_USEC:
		return run->interval_usec;
	case SPROF_TIME_USEC:
		return event->ts_usec;
	case SPROF_PID:
		return event->thread ? run_thread(run, event->thread)->pid
				     : number_of_kind(event, key);
	case SPROF_TID:
		return event->thread ? run_thread(run, event->thread)->tid : UNKNOWN;
	case SPROF_TRUNCATED:
		return event->stack ? catalog_stack(&run->catalog, event->stack).truncated
				    : UNKNOWN;
	default:
		return number_of_kind(event, key);
	}
}

const char *sprof_text(const struct sprof_event *event, enum sprof_text_key key)
{
	bool is_sample = event->kind == SPROF_SAMPLE || event->kind == SPROF_TASK_SAMPLE;
	switch (key) {
	case SPROF_RUN_ID:
		return event->run->id;
	case SPROF_MODE:
		return mode_words[event->run->mode];
	case SPROF_HOST:
		return event->run->host;
	case SPROF_THREAD_NAME:
		return event->thread ? run_thread(event->run, event->thread)->name : NULL;
	case SPROF_STATE:
		return is_sample ? state_words[event->sample.activity.state] : NULL;
	case SPROF_SYSCALL:
		return is_sample ? if_present(event, event->sample.activity.syscall) : NULL;
	case SPROF_WAITS_ON:
		return is_sample ? if_present(event, event->sample.activity.waits_on) : NULL;
	case SPROF_ALLOCATOR:
		return event->kind == SPROF_ALLOCATION ? if_present(event, event->heap.allocator)
						       : NULL;
	default:
		return NULL;
	}
}

const char *sprof_label(const struct sprof_event *event, const char *key)
{
	array_for_each (label, &event->run->labels)
		if (strcmp(label->key, key) == 0)
			return label->value;
	return NULL;
}

size_t sprof_depth(const struct sprof_event *event)
{
	return event->stack ? catalog_stack(&event->run->catalog, event->stack).depth : 0;
}

static const struct frame *frame_at(const struct sprof_event *event, size_t index)
{
	const struct catalog *catalog = &event->run->catalog;
	if (index >= sprof_depth(event))
		return NULL;
	return catalog_frame(catalog, catalog_stack(catalog, event->stack).frames[index]);
}

int64_t sprof_frame_number(const struct sprof_event *event, size_t frame,
			   enum sprof_frame_number_key key)
{
	const struct frame *found = frame_at(event, frame);
	if (!found)
		return UNKNOWN;
	switch (key) {
	case SPROF_LINE:
		return if_positive(found->line);
	case SPROF_END_LINE:
		return if_positive(found->end_line);
	case SPROF_COLUMN:
		return found->column;
	case SPROF_END_COLUMN:
		return found->end_column;
	case SPROF_INLINED:
		return found->inlined;
	default:
		return UNKNOWN;
	}
}

const char *sprof_frame_text(const struct sprof_event *event, size_t frame,
			     enum sprof_frame_text_key key)
{
	const struct frame *found = frame_at(event, frame);
	if (!found)
		return NULL;
	switch (key) {
	case SPROF_FUNCTION:
		return catalog_string(&event->run->catalog, found->function);
	case SPROF_PATH:
		return if_present(event, found->path);
	case SPROF_MODULE:
		return if_present(event, found->module);
	case SPROF_BUILD_ID:
		return if_present(event, found->build_id);
	case SPROF_LANGUAGE:
		return catalog_language(&event->run->catalog, found->language)->name;
	default:
		return NULL;
	}
}
