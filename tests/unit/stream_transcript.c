#include "stream_transcript.h"

#include "base/alloc.h"

#include <inttypes.h>

struct transcript {
	struct sink sink;
	FILE *file;
};

static FILE *start_entry(struct sink *sink, const char *kind, const struct run *run)
{
	FILE *file = CONTAINER_OF(sink, struct transcript, sink)->file;
	fprintf(file, "%s %s\n", kind, run->id);
	return file;
}

static bool end_entry(FILE *file, struct error *error)
{
	return fputs(TRANSCRIPT_MARK, file) >= 0 || error_set_errno(error, "transcript");
}

#define NUMBERS(file, ...)                                                                         \
	print_numbers(file, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void print_numbers(FILE *file, const int64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(file, "%" PRId64 "%c", numbers[i], i + 1 < count ? ' ' : '\n');
}

static void print_words(FILE *file, const word_list *words)
{
	array_for_each (word, words)
		fprintf(file, "[%s]", *word);
}

static void print_place(FILE *file, const struct run *run, thread_id id, stack_id where)
{
	const struct catalog *catalog = &run->catalog;
	const struct run_thread *thread = id ? run_thread(run, id) : NULL;
	if (thread)
		fprintf(file, "thread %d %d [%s]\n", thread->pid, thread->tid, thread->name);
	if (!where)
		return;
	struct stack stack = catalog_stack(catalog, where);
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *f = catalog_frame(catalog, stack.frames[i]);
		fprintf(file, "[%s][%s][%s][%s]", catalog_string(catalog, f->function),
			catalog_string(catalog, f->path), catalog_string(catalog, f->module),
			catalog_string(catalog, f->build_id));
		NUMBERS(file, f->line, f->end_line, f->column, f->end_column, f->language,
			f->inlined, stack.truncated);
		fprintf(file, "[%s]", catalog_string(catalog, f->unnamed));
		NUMBERS(file, f->pid, f->address, f->code_address, f->code_offset);
	}
}

static void print_activity(FILE *file, const struct run *run, const struct activity *activity)
{
	print_place(file, run, activity->thread, activity->stack);
	fprintf(file, "%u %u [%s] [%s] ", activity->state, activity->queued,
		catalog_string(&run->catalog, activity->syscall),
		catalog_string(&run->catalog, activity->waits_on));
}

static bool print_begin(struct sink *sink, const struct run *run, struct error *error)
{
	FILE *file = start_entry(sink, "begin", run);
	NUMBERS(file, run->mode, run->interval_usec, run->heap_interval_bytes,
		run->memory_interval_usec, run->tracks_pages, run->start_unix_usec, run->pid);
	fprintf(file, "[%s][%s]", run->host ?: "?", run->sprof_version ?: "?");
	print_words(file, &run->command);
	array_for_each (label, &run->labels)
		fprintf(file, "[%s]=[%s]", label->key, label->value);
	return end_entry(file, error);
}

static void print_memory(FILE *file, const struct run *run, const struct window *window)
{
	array_for_each (level, &window->levels)
		NUMBERS(file, level->ts_usec, level->pid, level->anonymous_bytes, level->file_bytes,
			level->shared_bytes);
	array_for_each (growth, &window->growth) {
		print_place(file, run, growth->thread, growth->stack);
		NUMBERS(file, growth->ts_usec, growth->bytes, growth->estimated);
	}
	array_for_each (change, &window->pages) {
		print_place(file, run, change->thread, change->stack);
		NUMBERS(file, change->ts_usec, change->bytes, change->estimated, change->released,
			change->age_usec);
	}
	array_for_each (event, &window->heap) {
		if (!event->is_free)
			print_place(file, run, event->thread, event->stack);
		fputs(catalog_string(&run->catalog, event->allocator), file);
		NUMBERS(file, event->ts_usec, event->id, event->is_free, event->at_exit,
			event->carried, event->size, event->bytes);
	}
}

static bool print_window(struct sink *sink, const struct run *run, const struct window *window,
			 struct error *error)
{
	FILE *file = start_entry(sink, "window", run);
	NUMBERS(file, window->start_usec, window->end_usec);
	array_for_each (entry, &window->entries) {
		print_activity(file, run, &entry->activity);
		NUMBERS(file, entry->count);
	}
	array_for_each (sample, &window->raw) {
		print_activity(file, run, &sample->activity);
		NUMBERS(file, sample->ts_usec, sample->count);
	}
	print_memory(file, run, window);
	array_for_each (wait, &window->locks) {
		print_place(file, run, wait->thread, 0);
		NUMBERS(file, wait->owner_pid, wait->owner_tid, wait->address, wait->deadlocked,
			wait->timed);
		fputs(catalog_string(&run->catalog, wait->name), file);
	}
	array_for_each (thread, &window->gil_holders)
		print_place(file, run, *thread, 0);
	array_for_each (entry, &window->holders) {
		print_activity(file, run, &entry->holding.waiter);
		print_activity(file, run, &entry->holding.holder);
		fputs(catalog_string(&run->catalog, entry->holding.through), file);
		NUMBERS(file, entry->holding.deadlocked, entry->count);
	}
	array_for_each (entry, &window->tasks) {
		print_activity(file, run, &entry->activity);
		NUMBERS(file, entry->count);
	}
	array_for_each (task, &window->task_list) {
		print_activity(file, run, &task->activity);
		print_place(file, run, 0, task->creator);
		fprintf(file, "[%s] [%s] ", catalog_string(&run->catalog, task->kind),
			catalog_string(&run->catalog, task->name));
		NUMBERS(file, task->id, task->awaited_by);
	}
	array_for_each (block, &window->loop_blocks) {
		print_activity(file, run, &block->activity);
		NUMBERS(file, block->ts_usec, block->duration_usec);
	}
	return end_entry(file, error);
}

static bool print_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			 struct error *error)
{
	FILE *file = start_entry(sink, "notice", run);
	fprintf(file, "[%s][%s] %d", notice->code, notice->message, notice->fatal);
	return end_entry(file, error);
}

static bool print_end(struct sink *sink, const struct run *run, struct error *error)
{
	const struct run_ending *ending = &run->ending;
	FILE *file = start_entry(sink, ending->reason ? "end" : "cut", run);
	fprintf(file, "[%s]", ending->reason ?: "?");
	NUMBERS(file, ending->duration_usec, ending->samples_total, ending->exit_code,
		ending->signal);
	print_numbers(file, (const int64_t *)run->stats.totals, STAT_COUNT);
	array_for_each (process, &run->processes) {
		print_words(file, &process->command);
		fprintf(file, "[%s] ", process->cgroup ? process->cgroup : "");
		NUMBERS(file, process->pid, process->parent_pid);
	}
	return end_entry(file, error);
}

static void transcript_destroy(struct sink *sink)
{
	free(CONTAINER_OF(sink, struct transcript, sink));
}

struct sink *transcript_create(FILE *file)
{
	static const struct sink_ops ops = {print_begin, print_window, print_notice,
					    print_end,	 NULL,	       transcript_destroy};
	struct transcript *transcript = xcalloc(1, sizeof *transcript);
	*transcript = (struct transcript){{&ops}, file};
	return &transcript->sink;
}
