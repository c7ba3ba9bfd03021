#include "record/program.h"

#include "base/cleanup.h"
#include "runtime/runtime_set.h"
#include "runtime/sanitizer.h"
#include "target/access.h"
#include "target/live_mappings.h"
#include "target/perf_ring.h"
#include "target/procfs.h"

#include <elf.h>
#include <string.h>

enum { MOST_COMMAND_BYTES = 64 * 1024 };

static const char *name_of(const struct process *process)
{
	return process->command.count > 0 ? basename(process->command.items[0]) : "?";
}

static bool same_words(const word_list *a, const word_list *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

static void read_command(pid_t tid, word_list *command)
{
	size_t size = 0;
	AUTO_FREE char *words = procfs_read(&size, "%d/cmdline", tid);
	size = MIN(size, MOST_COMMAND_BYTES);
	/* A program that sets its own title pads it with NULs. */
	while (size > 0 && words[size - 1] == '\0')
		size--;
	for (size_t at = 0; at < size; at += strlen(words + at) + 1)
		word_list_add(command, words + at);
}

void program_define(struct sampler *sampler, struct process *process, pid_t tid, bool always)
{
	AUTO(word_list_deinit) word_list command = {0};
	read_command(tid, &command);
	if (command.count > 0 && !same_words(&command, &process->command)) {
		word_list_deinit(&process->command);
		process->command = command;
		command = (word_list){0};
	} else if (!always) {
		return;
	}
	struct run_process *definition =
		journal_process(sampler->journal, process->pid, process->parent_pid);
	array_for_each (word, &process->command)
		word_list_add(&definition->command, *word);
}

void program_deinit(struct process *process)
{
	if (process->python)
		runtime_set_destroy(TAKE(process->python));
	if (process->space)
		address_space_destroy(TAKE(process->space));
	process->canary_address = 0;
}

static void forbid(struct sampler *sampler, struct process *process)
{
	process->barrier = "[not permitted]";
	diagnostics_notice(
		journal_diagnostics(sampler->journal), "not_permitted",
		"cannot read the stacks of %d (%s): it is setuid, not dumpable or another "
		"user's; its time is counted without them; use sudo to see them",
		process->pid, name_of(process));
}

void program_spare(struct sampler *sampler, struct process *process, const char *code,
		   const char *harm)
{
	struct error refusal;
	if (process->never_stop)
		return;
	sampler->perf_allowed = sampler->perf_allowed || perf_ring_allowed(&refusal);
	process->never_stop = sampler->perf_allowed;
	if (process->never_stop)
		diagnostics_notice(
			journal_diagnostics(sampler->journal), code,
			"%d (%s): %s; it is now sampled without stops, as with --nonblocking",
			process->pid, name_of(process), harm);
	else
		diagnostics_notice(journal_diagnostics(sampler->journal), code,
				   "%d (%s): %s, and sampling without stops is not possible: %s",
				   process->pid, name_of(process), harm, refusal.message);
}

/* The kernel puts 16 random bytes on the stack of each new program: a cheap sign of an exec. */
static uint64_t find_canary(pid_t tid)
{
	size_t size = 0;
	AUTO_FREE Elf64_auxv_t *vector = (void *)procfs_read(&size, "%d/auxv", tid);
	for (size_t i = 0; i < size / sizeof *vector; i++)
		if (vector[i].a_type == AT_RANDOM)
			return vector[i].a_un.a_val;
	return 0;
}

static void read_canary(pid_t tid, uint64_t address, uint64_t canary[2])
{
	struct process_memory process = process_memory_of(tid);
	canary[0] = canary[1] = 0;
	memory_read(&process.memory, address, canary, 2 * sizeof *canary);
}

/* Returns false if the thread is gone or the process has a barrier. */
static bool check_barriers(struct sampler *sampler, struct process *process, pid_t tid)
{
	AUTO_CLOSE int memory = procfs_open("%d/mem", tid);
	if (memory < 0) {
		/* The files of a thread that has let go of its memory are root's too. */
		AUTO_FREE char *status =
			errno == EACCES ? procfs_read(NULL, "%d/status", tid) : NULL;
		if (procfs_status_text(status, "VmSize")) {
			program_define(sampler, process, tid, false);
			forbid(sampler, process);
		}
		return false;
	}

	AUTO_CLOSE int program = procfs_open("%d/exe", tid);
	const char *foreign = access_foreign_kind(program);
	process->barrier = foreign ? "[not a native 64-bit program]" : NULL;
	if (foreign) {
		program_define(sampler, process, tid, false);
		diagnostics_notice(journal_diagnostics(sampler->journal), "foreign_program",
				   "%d (%s) is %s; its time is counted without stacks",
				   process->pid, name_of(process), foreign);
	}
	return !foreign;
}

static bool identify(struct sampler *sampler, struct thread *thread)
{
	struct process *process = thread->process;
	pid_t tid = thread->task.tid;
	uint64_t address = check_barriers(sampler, process, tid) ? find_canary(tid) : 0, canary[2];
	if (!address)
		return false;
	read_canary(tid, address, canary);
	if (address == process->canary_address &&
	    memcmp(canary, process->canary, sizeof canary) == 0)
		return true;

	struct address_space *space =
		address_space_create(sampler->images, live_mappings_create(process->pid));
	if (!address_space_refresh(space, tid)) {
		address_space_destroy(space);
		return false;
	}
	process->execs += process->space != NULL;
	program_deinit(process);
	process->space = space;
	process->canary_address = address;
	memcpy(process->canary, canary, sizeof canary);
	process->checked_generation = address_space_generation(space) - 1;
	process->never_stop = sampler->settings->nonblocking;
	if (sampler->settings->frames != FRAMES_NATIVE || sampler->settings->mode == MODE_GIL)
		process->python =
			runtime_set_create(process->pid, sampler->settings->frames == FRAMES_MIXED,
					   journal_diagnostics(sampler->journal));

	program_define(sampler, process, tid, false);
	thread->name_due_nsec = 0;
	thread->found_nsec = sampler->tick_nsec;
	thread->stack_top = 0;
	return true;
}

/* LeakSanitizer attaches to the program's threads at exit, and aborts if one is taken. */
static void check_sanitizers(struct sampler *sampler, struct process *process)
{
	if (!process->never_stop && sanitizer_is_mapped(process->space))
		program_spare(sampler, process, "sanitizer",
			      "a stop can make the exit check of its sanitizer fail");
}

bool program_prepare(struct sampler *sampler, struct thread *thread)
{
	struct process *process = thread->process;
	if (process->barrier || (!process->canary_address && !identify(sampler, thread)))
		return false;
	process->ran = true;
	if (process->checked_generation != address_space_generation(process->space)) {
		process->checked_generation = address_space_generation(process->space);
		check_sanitizers(sampler, process);
	}
	if (process->python)
		runtime_set_update(process->python, process->space, thread->task.tid);
	return true;
}

bool program_confirm(struct sampler *sampler, struct thread *thread)
{
	struct process *process = thread->process;
	uint64_t canary[2];
	read_canary(thread->task.tid, process->canary_address, canary);
	if (process->canary_address && memcmp(canary, process->canary, sizeof canary) == 0)
		return true;
	identify(sampler, thread);
	return false;
}

void program_refresh(struct sampler *sampler, struct thread *thread)
{
	struct process *process = thread->process;
	if (process->barrier)
		identify(sampler, thread);
	else if (process->ran && program_confirm(sampler, thread))
		address_space_refresh(process->space, thread->task.tid);
	process->ran = false;
}
