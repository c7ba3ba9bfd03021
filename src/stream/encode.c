#include "stream/encode.h"

#include "base/cleanup.h"
#include "base/utf8.h"
#include "stream/format.h"

#include <inttypes.h>

static void put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
	put(object, key, json_integer((json_int_t)MIN(number, (uint64_t)MAX_NUMBER)));
}

/* For a field that is unknown unless it is positive. */
static void put_known(json_t *object, const char *key, int64_t number)
{
	if (number > 0)
		put_number(object, key, (uint64_t)number);
}

static void put_time(json_t *object, const char *key, int64_t usec)
{
	put_number(object, key, (uint64_t)MAX(usec, 0));
}

static void put_flag(json_t *object, const char *key, bool flag)
{
	if (flag)
		put(object, key, json_true());
}

static void put_text(json_t *object, const char *key, const char *text)
{
	if (!text)
		return;
	AUTO_FREE char *repaired = utf8_is_valid(text) ? NULL : utf8_repaired(text);
	put(object, key, json_string_nocheck(repaired ? repaired : text));
}

/* As text, since not every reader of JSON keeps 64 bits. */
static json_t *address_text(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static void put_address(json_t *object, const char *key, uint64_t address)
{
	put(object, key, address_text(address));
}

static void put_command(json_t *object, const word_list *command)
{
	if (command->count == 0)
		return;
	json_t *words = json_array();
	array_for_each (word, command)
		json_array_append_new(words, json_string(*word));
	put(object, "command", words);
}

/* Ids in a stream start at 1, and string 0 needs one. */
static void put_string_id(json_t *object, const char *key, string_id id)
{
	put_number(object, key, (uint64_t)id + 1);
}

static void put_thread(json_t *object, const struct run *run, thread_id id)
{
	const struct run_thread *thread = run_thread(run, id);
	put(object, "pid", json_integer(thread->pid));
	put(object, "tid", json_integer(thread->tid));
}

static void put_string(json_t *object, const char *key, const struct run *run, string_id id)
{
	if (id)
		put_text(object, key, catalog_string(&run->catalog, id));
}

static void put_process(json_t *object, const struct run *run, thread_id id)
{
	put(object, "pid", json_integer(run_thread(run, id)->pid));
}

/* All but its thread. */
static void put_activity(json_t *object, const struct run *run, const struct activity *activity)
{
	put_number(object, "stack_id", activity->stack);
	put_text(object, "state", state_words[activity->state]);
	put_flag(object, "queued", activity->queued);
	put_string(object, "syscall", run, activity->syscall);
	put_string(object, "waits_on", run, activity->waits_on);
}

static void put_samples(json_t *object, const struct run *run, const struct activity *activity,
			uint64_t count)
{
	put_thread(object, run, activity->thread);
	put_activity(object, run, activity);
	put_number(object, "count", count);
}

static json_t *object_at(int64_t ts_usec)
{
	json_t *object = json_object();
	put_time(object, "ts_usec", ts_usec);
	return object;
}

static json_t *encode_core(const struct core_origin *core)
{
	json_t *object = json_object();
	put_text(object, "path", core->path);
	put_known(object, "signal", core->signal);
	put_known(object, "tid", core->tid);
	if (core->has_fault_address)
		put_address(object, "fault_address", core->fault_address);
	return object;
}

json_t *encode_meta(const struct run *run)
{
	json_t *meta = json_object(), *labels = json_object();
	put_known(meta, "sample_interval_usec", run->interval_usec);
	put_text(meta, "mode", mode_words[run->mode]);
	put_known(meta, "heap_interval_bytes", run->heap_interval_bytes);
	put_known(meta, "memory_interval_usec", run->memory_interval_usec);
	put_flag(meta, "pages", run->tracks_pages);
	put_flag(meta, "tasks", run->samples_tasks);
	if (run->core.path)
		put(meta, "core", encode_core(&run->core));
	put_known(meta, "pid", run->pid);
	put_command(meta, &run->command);
	put_known(meta, "start_unix_usec", run->start_unix_usec);
	put_text(meta, "host", run->host);
	put_text(meta, "sprof_version", run->sprof_version);
	array_for_each (label, &run->labels)
		put_text(labels, label->key, label->value);
	put(meta, "labels", labels);
	return meta;
}

json_t *encode_stats(const struct stats *stats, int64_t ts_usec)
{
	json_t *object = object_at(ts_usec);
	for (int kind = 0; kind < STAT_COUNT; kind++)
		if (kind < STAT_FIRST_OPTIONAL || stats->totals[kind] > 0)
			put_number(object, stat_words[kind], stats->totals[kind]);
	return object;
}

json_t *encode_notice(const struct notice *notice)
{
	json_t *object = json_object();
	put_text(object, "code", notice->code);
	put_text(object, "message", notice->message);
	put(object, "fatal", json_boolean(notice->fatal));
	return object;
}

json_t *encode_ending(const struct run_ending *ending, uint64_t samples_total)
{
	json_t *object = json_object();
	put_number(object, "samples_total", samples_total);
	put_time(object, "duration_usec", ending->duration_usec);
	put_text(object, "reason", ending->reason ? ending->reason : REASON_CUT_SHORT);
	if (ending->exit_code != NO_EXIT_CODE)
		put(object, "exit_code", json_integer(ending->exit_code));
	put_known(object, "signal", ending->signal);
	return object;
}

json_t *encode_string(const struct run *run, string_id id)
{
	json_t *object = json_object();
	put_string_id(object, "str_id", id);
	put_text(object, "value", catalog_string(&run->catalog, id));
	return object;
}

json_t *encode_frame(const struct run *run, const struct frame *frame, frame_id id)
{
	json_t *object = json_object();
	put_number(object, "frame_id", id);
	put_string_id(object, "path_str_id", frame->path);
	put_string_id(object, "func_str_id", frame->function);
	put(object, "line", json_integer(MAX(frame->line, 0)));
	put_known(object, "end_line", frame->end_line);
	if (frame->column >= 0)
		put(object, "col", json_integer(frame->column));
	if (frame->end_column >= 0)
		put(object, "end_col", json_integer(frame->end_column));
	if (frame->module)
		put_string_id(object, "module_str_id", frame->module);
	if (frame->build_id)
		put_string_id(object, "build_id_str_id", frame->build_id);
	put_flag(object, "inlined", frame->inlined);
	put_text(object, "lang", catalog_language(&run->catalog, frame->language)->name);
	if (frame->arguments)
		put_string_id(object, "arguments_str_id", frame->arguments);
	if (frame->locals)
		put_string_id(object, "locals_str_id", frame->locals);
	if (frame->unnamed)
		put_string_id(object, "unnamed_str_id", frame->unnamed);
	if (frame->code_address)
		put_address(object, "code_address", frame->code_address);
	if (frame->code_offset)
		put_address(object, "code_offset", frame->code_offset);
	return object;
}

json_t *encode_late_name(const struct run *run, uint32_t row)
{
	json_t *object = json_object();
	const struct jit_address *code = table_key(&run->late_names, row);
	put_number(object, "pid", (uint64_t)code->pid);
	put_address(object, "address", code->address);
	put_string_id(object, "func_str_id",
		      *(const string_id *)table_value(&run->late_names, row));
	return object;
}

json_t *encode_file_digest(const struct run *run, uint32_t row)
{
	json_t *object = json_object();
	const struct file_digest *digest = table_value(&run->file_digests, row);
	put_string_id(object, "path_str_id",
		      *(const string_id *)table_key(&run->file_digests, row));
	put_number(object, "size", digest->size);
	put_number(object, "crc32", digest->crc32);
	return object;
}

static void put_addresses(json_t *object, const struct catalog *catalog, struct stack stack)
{
	json_t *addresses = NULL;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(catalog, stack.frames[i]);
		if (!frame->unnamed)
			continue;
		addresses = addresses ?: json_array();
		json_array_append_new(addresses, address_text(frame->address));
		put_known(object, "pid", frame->pid);
	}
	if (addresses)
		put(object, "addresses", addresses);
}

json_t *encode_stack(const struct run *run, stack_id id, const frame_id *stream_ids)
{
	struct stack stack = catalog_stack(&run->catalog, id);
	json_t *object = json_object(), *frames = json_array();
	for (uint32_t i = 0; i < stack.depth; i++)
		json_array_append_new(frames, json_integer(stream_ids[stack.frames[i]]));
	put_number(object, "stack_id", id);
	put(object, "frame_ids", frames);
	put_flag(object, "truncated", stack.truncated);
	put_addresses(object, &run->catalog, stack);
	return object;
}

json_t *encode_thread(const struct run *run, thread_id id)
{
	json_t *object = json_object();
	put_thread(object, run, id);
	put_text(object, "name", run_thread(run, id)->name);
	return object;
}

json_t *encode_process(const struct run_process *process)
{
	json_t *object = json_object();
	put(object, "pid", json_integer(process->pid));
	put_known(object, "parent_pid", process->parent_pid);
	put_command(object, &process->command);
	put_text(object, "cgroup", process->cgroup);
	return object;
}

json_t *encode_entry(const struct run *run, const struct window_entry *entry)
{
	json_t *object = json_object();
	put_samples(object, run, &entry->activity, entry->count);
	return object;
}

json_t *encode_timed_sample(const struct run *run, const struct timed_sample *sample)
{
	json_t *object = object_at(sample->ts_usec);
	put_samples(object, run, &sample->activity, sample->count);
	return object;
}

json_t *encode_level(const struct memory_level *level)
{
	json_t *object = object_at(level->ts_usec);
	put(object, "pid", json_integer(level->pid));
	put_number(object, "anonymous_bytes", level->anonymous_bytes);
	put_number(object, "file_bytes", level->file_bytes);
	put_number(object, "shared_bytes", level->shared_bytes);
	return object;
}

json_t *encode_growth(const struct run *run, const struct memory_growth *growth)
{
	json_t *object = object_at(growth->ts_usec);
	put_thread(object, run, growth->thread);
	put_number(object, "stack_id", growth->stack);
	put_number(object, "bytes", growth->bytes);
	put_flag(object, "estimated", growth->estimated);
	return object;
}

json_t *encode_page_change(const struct run *run, const struct page_change *change)
{
	json_t *object = object_at(change->ts_usec);
	put_thread(object, run, change->thread);
	put_number(object, "stack_id", change->stack);
	put_number(object, "bytes", change->bytes);
	put_flag(object, "estimated", change->estimated);
	put_flag(object, "released", change->released);
	if (change->released)
		put_number(object, "age_usec", (uint64_t)change->age_usec);
	return object;
}

json_t *encode_heap_event(const struct run *run, const struct heap_event *event)
{
	json_t *object = object_at(event->ts_usec);
	put_text(object, "event", event->is_free ? "free" : "alloc");
	put_number(object, "alloc_id", event->id);
	put_flag(object, "at_exit", event->at_exit);
	if (event->is_free)
		return object;
	put_thread(object, run, event->thread);
	put_number(object, "stack_id", event->stack);
	put_text(object, "allocator", catalog_string(&run->catalog, event->allocator));
	put_number(object, "size", event->size);
	put_number(object, "bytes", event->bytes);
	put_flag(object, "carried", event->carried);
	return object;
}

json_t *encode_lock_wait(const struct run *run, const struct lock_wait *wait)
{
	json_t *object = json_object();
	put_thread(object, run, wait->thread);
	put_known(object, "owner_pid", wait->owner_pid);
	put_known(object, "owner_tid", wait->owner_tid);
	put_address(object, "address", wait->address);
	put_string(object, "name", run, wait->name);
	put_flag(object, "deadlocked", wait->deadlocked);
	put_flag(object, "timed", wait->timed);
	return object;
}

json_t *encode_gil_holder(const struct run *run, thread_id thread)
{
	json_t *object = json_object();
	put_thread(object, run, thread);
	return object;
}

json_t *encode_holder_entry(const struct run *run, const struct holder_entry *entry)
{
	const struct holding *holding = &entry->holding;
	json_t *object = json_object(), *holder = json_object();
	put_process(object, run, holding->waiter.thread);
	put_activity(object, run, &holding->waiter);
	put_string(object, "through", run, holding->through);
	put_flag(object, "deadlocked", holding->deadlocked);
	if (holding->holder.thread)
		put_thread(holder, run, holding->holder.thread);
	put_activity(holder, run, &holding->holder);
	put(object, "holder", holder);
	put_number(object, "count", entry->count);
	return object;
}

json_t *encode_task_entry(const struct run *run, const struct window_entry *entry)
{
	json_t *object = json_object();
	put_process(object, run, entry->activity.thread);
	put_activity(object, run, &entry->activity);
	put_number(object, "count", entry->count);
	return object;
}

json_t *encode_listed_task(const struct run *run, const struct listed_task *task)
{
	json_t *object = json_object();
	put_process(object, run, task->activity.thread);
	put_string(object, "kind", run, task->kind);
	put_number(object, "task_id", task->id);
	put_string(object, "name", run, task->name);
	put_activity(object, run, &task->activity);
	put_known(object, "awaited_by", (int64_t)task->awaited_by);
	put_known(object, "creator_stack_id", task->creator);
	return object;
}

json_t *encode_loop_block(const struct run *run, const struct loop_block *block)
{
	json_t *object = object_at(block->ts_usec);
	put_time(object, "duration_usec", block->duration_usec);
	put_thread(object, run, block->activity.thread);
	put_activity(object, run, &block->activity);
	return object;
}

json_t *encode_frame_total(const struct frame_total *total)
{
	json_t *object = json_object();
	put_number(object, "frame_id", total->frame);
	put_number(object, "self", total->self);
	put_number(object, "cumulative", total->cumulative);
	return object;
}
