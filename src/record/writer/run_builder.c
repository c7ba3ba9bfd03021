#include "record/writer/run_builder.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"

#include <sys/utsname.h>

void run_builder_init(struct run_builder *builder, const struct run *header, bool debuginfod)
{
	*builder =
		(struct run_builder){.header = header, .symbolizer = symbolizer_create(debuginfod)};
	run_init(&builder->previous);
}

void run_builder_deinit(struct run_builder *builder)
{
	if (builder->in_run)
		run_builder_end(builder);
	run_deinit(&builder->previous);
	symbolizer_destroy(builder->symbolizer);
}

void run_builder_begin(struct run_builder *builder, int64_t start_unix_usec)
{
	const struct run *header = builder->header;
	struct run *run = &builder->run;
	struct utsname system;
	run_init(run);
	run_choose_id(run);
	run->mode = header->mode;
	run->interval_usec = header->interval_usec;
	run->heap_interval_bytes = header->heap_interval_bytes;
	run->memory_interval_usec = header->memory_interval_usec;
	run->tracks_pages = header->tracks_pages;
	run->samples_tasks = header->samples_tasks;
	run->core = header->core;
	run->core.path = header->core.path ? utf8_repaired(header->core.path) : NULL;
	run->start_unix_usec = start_unix_usec;
	run->pid = header->pid;
	/* A core does not say where it was written. */
	run->host = !run->core.path && uname(&system) == 0 ? utf8_repaired(system.nodename) : NULL;
	run->sprof_version = xstrdup(PACKAGE_VERSION);
	word_list_add_all(&run->command, &header->command);
	array_for_each (label, &header->labels)
		run_add_label(run, label->key, label->value);

	builder->in_run = true;
	builder->stacks = (struct symbolized_stacks){.symbolizer = builder->symbolizer,
						     .catalog = &run->catalog};
	builder->last_heap_id = 0;
	builder->distinct_processes = 0;
	builder->refusals_before_run = builder->refusals_taken;
}

void run_builder_end(struct run_builder *builder)
{
	builder->in_run = false;
	symbolized_stacks_deinit(&builder->stacks);
	digested_files_deinit(&builder->files);
	map_deinit(&builder->heap_ids);
	SWAP(builder->previous.threads, builder->run.threads);
	run_deinit(&builder->run);
	symbolizer_trim(builder->symbolizer);
}

void run_builder_collect(struct run_builder *builder, struct stack_garbage *garbage)
{
	if (builder->in_run)
		symbolized_stacks_forget(&builder->stacks, garbage);
	stack_garbage_deinit(garbage);
	symbolizer_release_unshared(builder->symbolizer);
}

/* An allocation can outlive its thread, whose name then comes from the previous run. */
static thread_id id_of_thread(struct run_builder *builder, struct thread_key key)
{
	thread_id id = run_find_thread(&builder->run, key.pid, key.tid);
	if (id)
		return id;
	id = run_find_thread(&builder->previous, key.pid, key.tid);
	return run_add_thread(&builder->run, key.pid, key.tid,
			      id ? run_thread(&builder->previous, id)->name : NULL);
}

static string_id id_of_syscall(struct run_builder *builder, long number)
{
	char unnamed[32];
	const char *name = syscall_name(number);
	if (!name && number != NO_SYSCALL) {
		snprintf(unnamed, sizeof unnamed, "syscall_%ld", number);
		name = unnamed;
	}
	return catalog_add_string(&builder->run.catalog, name);
}

static string_id id_of_waits_on(struct run_builder *builder, const struct raw_stack *stack)
{
	return stack ? catalog_add_string(&builder->run.catalog, raw_stack_waits_on(stack)) : 0;
}

static struct activity convert_activity(struct run_builder *builder, const struct raw_activity *raw)
{
	return (struct activity){
		.thread = raw->thread.pid ? id_of_thread(builder, raw->thread) : 0,
		.stack = symbolize_stack(&builder->stacks, raw->stack),
		.state = raw->state,
		.syscall = id_of_syscall(builder, raw->syscall),
		.queued = raw->queued,
		.waits_on = raw->state == STATE_WAITING ? id_of_waits_on(builder, raw->stack) : 0,
	};
}

static struct heap_event convert_heap_event(struct run_builder *builder,
					    const struct raw_heap_event *raw)
{
	struct heap_event event = {.ts_usec = raw->ts_usec,
				   .is_free = raw->is_free,
				   .at_exit = raw->at_exit,
				   .carried = raw->carried,
				   .size = raw->size,
				   .bytes = raw->bytes};
	if (raw->is_free) {
		event.id = (uintptr_t)map_remove(&builder->heap_ids, raw->serial);
		return event;
	}
	event.id = ++builder->last_heap_id;
	map_put(&builder->heap_ids, raw->serial, (void *)(uintptr_t)event.id);
	event.thread = id_of_thread(builder, raw->thread);
	event.stack = symbolize_stack(&builder->stacks, raw->stack);
	event.allocator = catalog_add_string(&builder->run.catalog, raw->allocator);
	return event;
}

static void add_definitions(struct run_builder *builder, const struct batch *batch)
{
	struct run *run = &builder->run;
	/* Some servers change their titles all the time. */
	if (run->processes.count > 2 * builder->distinct_processes) {
		run_drop_replaced_processes(run);
		builder->distinct_processes = run->processes.count;
	}
	array_for_each (frame, &batch->new_frames)
		symbolize_frame(&builder->stacks, *frame);
	array_for_each (thread, &batch->threads)
		run_add_thread(run, thread->key.pid, thread->key.tid, thread->name);
	array_for_each (process, &batch->processes)
		run_add_process(run, process);
}

/* Raw stacks that differ only within a line are one stack, so their counts merge. */
static void add_entries(struct run_builder *builder, const struct table *counts,
			entry_list *entries)
{
	AUTO(interner_deinit) struct interner seen = {0};
	for (uint32_t row = 1; row <= table_count(counts); row++) {
		struct activity activity = convert_activity(builder, table_key(counts, row));
		uint32_t entry = interner_add(&seen, &activity, sizeof activity);
		array_extend(entries, entry);
		entries->items[entry - 1].activity = activity;
		entries->items[entry - 1].count += *(const uint64_t *)table_value(counts, row);
	}
}

static void add_holders(struct run_builder *builder, const struct table *counts,
			struct window *window)
{
	AUTO(interner_deinit) struct interner seen = {0};
	for (uint32_t row = 1; row <= table_count(counts); row++) {
		const struct raw_holding *raw = table_key(counts, row);
		struct holding holding = {convert_activity(builder, &raw->waiter),
					  convert_activity(builder, &raw->holder),
					  id_of_waits_on(builder, raw->through),
					  (uint32_t)raw->deadlocked};
		uint32_t entry = interner_add(&seen, &holding, sizeof holding);
		array_extend(&window->holders, entry);
		window->holders.items[entry - 1].holding = holding;
		window->holders.items[entry - 1].count +=
			*(const uint64_t *)table_value(counts, row);
	}
}

static void add_parts_of_a_dump(struct run_builder *builder, const struct batch *batch,
				struct window *window)
{
	struct catalog *catalog = &builder->run.catalog;
	array_for_each (wait, &batch->locks)
		array_push(&window->locks,
			   (struct lock_wait){id_of_thread(builder, wait->thread), wait->owner_pid,
					      wait->owner_tid, wait->address,
					      id_of_waits_on(builder, wait->stack),
					      wait->deadlocked, wait->timed});
	array_for_each (thread, &batch->gil_holders)
		array_push(&window->gil_holders, id_of_thread(builder, *thread));
	array_for_each (task, &batch->task_list)
		array_push(&window->task_list,
			   (struct listed_task){convert_activity(builder, &task->activity),
						catalog_add_string(catalog, task->kind),
						catalog_add_string(catalog, task->name), task->id,
						task->awaited_by,
						symbolize_stack(&builder->stacks, task->creator)});
}

static void add_resident_memory(struct run_builder *builder, const struct batch *batch,
				struct window *window)
{
	array_for_each (level, &batch->levels)
		array_push(&window->levels, *level);
	array_for_each (growth, &batch->growth) {
		const struct raw_charge *charge = &growth->charge;
		array_push(&window->growth,
			   (struct memory_growth){growth->ts_usec,
						  id_of_thread(builder, charge->thread),
						  symbolize_stack(&builder->stacks, charge->stack),
						  charge->bytes, charge->estimated});
	}
	array_for_each (change, &batch->pages) {
		const struct raw_charge *charge = &change->charge;
		array_push(&window->pages,
			   (struct page_change){
				   change->ts_usec, id_of_thread(builder, charge->thread),
				   symbolize_stack(&builder->stacks, charge->stack), charge->bytes,
				   charge->estimated, change->released, change->age_usec});
	}
}

static void add_file_digests(struct run_builder *builder, const struct window *window)
{
	struct digested_files *seen = &builder->files;
	array_for_each (entry, &window->entries)
		digest_files_of_stack(seen, &builder->run, entry->activity.thread,
				      entry->activity.stack);
	array_for_each (entry, &window->tasks)
		digest_files_of_stack(seen, &builder->run, entry->activity.thread,
				      entry->activity.stack);
	array_for_each (task, &window->task_list)
		digest_files_of_stack(seen, &builder->run, task->activity.thread,
				      task->activity.stack);
	array_for_each (growth, &window->growth)
		digest_files_of_stack(seen, &builder->run, growth->thread, growth->stack);
	array_for_each (change, &window->pages)
		digest_files_of_stack(seen, &builder->run, change->thread, change->stack);
	array_for_each (event, &window->heap)
		digest_files_of_stack(seen, &builder->run, event->thread, event->stack);
}

struct window run_builder_add(struct run_builder *builder, const struct batch *batch)
{
	struct window window = {.start_usec = batch->start_usec, .end_usec = batch->end_usec};
	add_definitions(builder, batch);
	add_entries(builder, &batch->counts, &window.entries);
	array_for_each (entry, &window.entries)
		builder->run.ending.samples_total += entry->count;
	array_for_each (sample, &batch->timed)
		array_push(&window.raw,
			   (struct timed_sample){sample->ts_usec,
						 convert_activity(builder, &sample->activity),
						 sample->count});
	add_resident_memory(builder, batch, &window);
	array_for_each (event, &batch->heap)
		array_push(&window.heap, convert_heap_event(builder, event));
	add_holders(builder, &batch->holders, &window);
	add_entries(builder, &batch->tasks, &window.tasks);
	array_for_each (block, &batch->loop_blocks)
		array_push(&window.loop_blocks,
			   (struct loop_block){block->ts_usec, block->duration_usec,
					       convert_activity(builder, &block->activity)});
	add_parts_of_a_dump(builder, batch, &window);
	add_file_digests(builder, &window);
	if (batch->kind != BATCH_PREVIEW)
		late_names_update(&builder->stacks.late_names, &builder->run,
				  symbolizer_refusals(builder->symbolizer));
	return window;
}

const char *run_builder_take_refusal(struct run_builder *builder)
{
	const struct interner *refusals = symbolizer_refusals(builder->symbolizer);
	if (builder->refusals_taken == interner_count(refusals))
		return NULL;
	return interner_get(refusals, ++builder->refusals_taken)->bytes;
}

void run_builder_count(struct run_builder *builder)
{
	uint64_t *totals = builder->run.stats.totals;
	totals[STAT_DEBUG_INFO_REFUSED] = builder->refusals_taken - builder->refusals_before_run;
	totals[STAT_NAMES_LATE] = table_count(&builder->run.late_names);
}
