#include "export/text/dump.h"

#include "analysis/phase.h"
#include "analysis/place.h"
#include "analysis/processes.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/utf8.h"
#include "export/text/number_format.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

struct dump {
	FILE *file;
	const struct run *run;
	const struct window *window;
	ARRAY(const struct lock_wait *) locks; /* by thread */
	bool *printed;			       /* by thread: as a part of a deadlock */
	struct map processes;
	bool cgroups_differ;
};

/* What the threads of a group share. It has no padding. */
struct group_key {
	uint64_t mutex;
	int32_t pid;
	stack_id stack;
	uint32_t phase;
	string_id syscall;
};

struct group {
	ARRAY(thread_id) threads;
};

static int put_text(const struct dump *dump, const char *text)
{
	AUTO_FREE char *printable = utf8_printable(text);
	return fprintf(dump->file, "%s", printable);
}

static void put_string(const struct dump *dump, string_id string)
{
	put_text(dump, catalog_string(&dump->run->catalog, string));
}

static int put_thread(const struct dump *dump, thread_id id)
{
	const struct run_thread *thread = run_thread(dump->run, id);
	int width = fprintf(dump->file, "%d (", thread->tid);
	width += put_text(dump, thread->name);
	return width + fprintf(dump->file, ")");
}

static thread_id owner_of(const struct dump *dump, const struct lock_wait *lock)
{
	return run_find_thread(dump->run, run_thread(dump->run, lock->thread)->pid,
			       lock->owner_tid);
}

static void put_lock(const struct dump *dump, const struct lock_wait *lock)
{
	thread_id owner = owner_of(dump, lock);
	fprintf(dump->file, "mutex 0x%" PRIx64 ", held by ", lock->address);
	if (owner)
		put_thread(dump, owner);
	else
		fprintf(dump->file, "%d, which has exited or is in another process",
			lock->owner_tid);
	fputc('\n', dump->file);
}

static void put_deadlocks(const struct dump *dump, int32_t pid)
{
	array_for_each (first, &dump->window->locks) {
		if (!first->deadlocked || dump->printed[first->thread] ||
		    run_thread(dump->run, first->thread)->pid != pid)
			continue;
		fputs("\nDeadlock:\n", dump->file);
		for (const struct lock_wait *lock = first; lock && !dump->printed[lock->thread];
		     lock = dump->locks.items[owner_of(dump, lock)]) {
			dump->printed[lock->thread] = true;
			fputs("  ", dump->file);
			put_thread(dump, lock->thread);
			fputs(" waits for ", dump->file);
			put_lock(dump, lock);
		}
	}
}

static void put_stack(const struct dump *dump, stack_id id)
{
	struct stack stack = catalog_stack(&dump->run->catalog, id);
	for (uint32_t depth = 0; depth < stack.depth; depth++) {
		const struct frame *frame = catalog_frame(&dump->run->catalog, stack.frames[depth]);
		fprintf(dump->file, "  #%-3" PRIu32 " ", depth);
		put_string(dump, frame->function);
		if (frame->language != LANGUAGE_MARKER) {
			fputs(frame->line > 0 ? "  at " : "  in ", dump->file);
			put_string(dump, frame->path);
		}
		if (frame->line > 0)
			fprintf(dump->file, ":%" PRId32, frame->line);
		/* The name of a kernel module could be taken for one such as [vdso]. */
		if (language_is_kernel(&dump->run->catalog, frame->language) &&
		    strcmp(catalog_string(&dump->run->catalog, frame->path), "[kernel]") != 0)
			fputs(" (kernel)", dump->file);
		fputs(frame->inlined ? " (inlined)\n" : "\n", dump->file);
	}
	if (stack.truncated)
		fputs("  ...  the rest of the stack could not be walked\n", dump->file);
}

static void put_members(const struct dump *dump, const struct group *group)
{
	int column = LINE_WIDTH;
	array_for_each (thread, &group->threads) {
		if (column > LINE_WIDTH * 3 / 4)
			column = fprintf(dump->file, "\n ");
		column += fprintf(dump->file, " ");
		column += put_thread(dump, *thread);
	}
}

static const char *const phase_texts[PHASE_COUNT] = {
	[PHASE_CPU] = "running", [PHASE_WAITING] = "waiting", [PHASE_QUEUED] = "queued for a CPU"};

static void put_group(const struct dump *dump, const struct group_key *key,
		      const struct group *group)
{
	if (group->threads.count == 1) {
		fputs("\nThread ", dump->file);
		put_thread(dump, group->threads.items[0]);
	} else {
		fprintf(dump->file, "\n%s threads", as_count(group->threads.count).text);
	}
	fprintf(dump->file, ": %s%s", phase_texts[key->phase], key->syscall ? " in " : "");
	put_string(dump, key->syscall);
	if (group->threads.count > 1)
		put_members(dump, group);
	fputc('\n', dump->file);

	const struct lock_wait *lock = dump->locks.items[group->threads.items[0]];
	if (lock) {
		fputs("  for ", dump->file);
		put_lock(dump, lock);
	}
	put_stack(dump, key->stack);
}

static int by_thread(const void *a, const void *b)
{
	return COMPARE(((const struct activity *)a)->thread, ((const struct activity *)b)->thread);
}

static void group_threads(const struct dump *dump, struct table *groups)
{
	AUTO_ARRAY ARRAY(struct activity) activities = {0};
	array_for_each (entry, &dump->window->entries)
		array_push(&activities, entry->activity);
	array_sort(&activities, by_thread);

	array_for_each (activity, &activities) {
		const struct lock_wait *lock = dump->locks.items[activity->thread];
		struct group_key key = {lock ? lock->address : 0,
					run_thread(dump->run, activity->thread)->pid,
					activity->stack, phase_of(activity), activity->syscall};
		struct group *group = table_at(groups, &key, sizeof key);
		array_push(&group->threads, activity->thread);
	}
}

static void put_heading(const struct dump *dump, int32_t pid, size_t threads)
{
	const struct run_process *process = map_get(&dump->processes, (uint32_t)pid);
	fprintf(dump->file, "Process %d, %s thread%s:", pid, as_count(threads).text,
		plural(threads));
	for (size_t i = 0; process && i < process->command.count; i++) {
		fputc(' ', dump->file);
		put_text(dump, process->command.items[i]);
	}
	if (dump->cgroups_differ && process && process->cgroup) {
		fputs("\n  in cgroup ", dump->file);
		put_text(dump, process->cgroup);
	}
	fputc('\n', dump->file);
}

/* Threads are numbered process by process, so each process's groups lie together. */
static void put_groups(const struct dump *dump, const struct table *groups)
{
	for (uint32_t first = 1, end; first <= table_count(groups); first = end) {
		int32_t pid = ((const struct group_key *)table_key(groups, first))->pid;
		size_t threads = 0;
		for (end = first; end <= table_count(groups) &&
				  ((const struct group_key *)table_key(groups, end))->pid == pid;
		     end++)
			threads += ((const struct group *)table_value(groups, end))->threads.count;

		if (first > 1)
			fputc('\n', dump->file);
		put_heading(dump, pid, threads);
		put_deadlocks(dump, pid);
		for (uint32_t row = first; row < end; row++)
			put_group(dump, table_key(groups, row), table_value(groups, row));
	}
}

static bool cgroups_differ(const struct map *processes)
{
	const char *known = NULL;
	map_for_each (slot, processes) {
		const struct run_process *process = slot->value;
		if (known && process->cgroup && strcmp(process->cgroup, known) != 0)
			return true;
		known = known ?: process->cgroup;
	}
	return false;
}

void write_dump(FILE *file, const struct run *run, const struct window *window)
{
	struct dump dump = {
		.file = file, .run = run, .window = window, .processes = latest_processes(run)};
	dump.cgroups_differ = cgroups_differ(&dump.processes);
	array_extend(&dump.locks, (size_t)table_count(&run->threads) + 1);
	dump.printed = xcalloc(dump.locks.count, sizeof *dump.printed);
	array_for_each (lock, &window->locks)
		dump.locks.items[lock->thread] = lock;

	AUTO(table_deinit) struct table groups = TABLE_OF(struct group);
	group_threads(&dump, &groups);
	put_groups(&dump, &groups);
	if (table_count(&groups) == 0)
		fputs(run->pid ? "The process ended before any of its threads could be read.\n"
			       : "No thread of these processes could be read.\n",
		      file);

	for (uint32_t row = 1; row <= table_count(&groups); row++)
		array_deinit(&((struct group *)table_value(&groups, row))->threads);
	array_deinit(&dump.locks);
	free(dump.printed);
	map_deinit(&dump.processes);
}
