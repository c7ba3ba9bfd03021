#include "record/process/program.h"

#include "base/cleanup.h"
#include "record/process/thread_name.h"
#include "record/process/title.h"
#include "target/access.h"
#include "target/denial.h"
#include "target/live_mappings.h"
#include "target/procfs.h"

#include <elf.h>
#include <string.h>

static const char not_permitted[] = "[not permitted]";

const char *program_name(const struct process *process)
{
	const word_list *command = &process->program.command;
	const char *word = command->count > 0 ? command->items[0] : "?";
	bool is_title = word[strcspn(word, " /")] == ' ';
	return is_title ? word : basename(word);
}

void program_deinit(struct program *program)
{
	runtime_set_destroy(TAKE(program->runtimes));
	address_space_destroy(TAKE(program->space));
}

/*
 * The exec cookie is the 16 random bytes that the kernel puts on the stack of each new program
 * (AT_RANDOM, in create_elf_tables). Reading them again is a cheap test for an exec.
 */
static void read_cookie(pid_t tid, uint64_t address, uint64_t cookie[2])
{
	struct process_memory process = process_memory_of(tid);
	cookie[0] = cookie[1] = 0;
	memory_read(&process.memory, address, cookie, 2 * sizeof *cookie);
}

static bool may_read_memory(const struct program_context *context, const struct thread *thread)
{
	struct process *process = thread->process;
	AUTO_CLOSE int memory = procfs_open("%d/mem", thread->files.tid);
	if (memory >= 0)
		return true;
	/* An exiting thread's files are root's too (task_dump_owner), but it has no VmSize. */
	AUTO_FREE char *status =
		errno == EACCES ? procfs_read(NULL, "%d/status", thread->files.tid) : NULL;
	if (!procfs_status_text(status, "VmSize"))
		return false;
	title_note_exec(thread->process, NULL, context->buffer);
	if (process->program.unreadable == not_permitted)
		return false;

	struct denial denial = denial_read(thread->files.tid);
	AUTO_FREE char *reason = denial_explain(&denial);
	process->program.unreadable = not_permitted;
	diagnostics_notice(&context->buffer->diagnostics, "not_permitted",
			   "the time of %d (%s) is counted without stacks: %s", process->pid,
			   program_name(process), reason);
	return false;
}

static bool is_native(const struct program_context *context, const struct thread *thread)
{
	struct process *process = thread->process;
	AUTO_CLOSE int file = procfs_open("%d/exe", thread->files.tid);
	const char *foreign = access_foreign_kind(file);
	process->program.unreadable = foreign ? "[not a native 64-bit program]" : NULL;
	if (foreign) {
		title_note_exec(thread->process, NULL, context->buffer);
		diagnostics_notice(&context->buffer->diagnostics, "foreign_program",
				   "%d (%s) is %s; its time is counted without stacks",
				   process->pid, program_name(process), foreign);
	}
	return !foreign;
}

/* Finds out which program runs now. Returns false if that cannot be done. */
static bool identify(const struct program_context *context, struct thread *thread)
{
	struct program *program = &thread->process->program;
	pid_t pid = thread->files.pid, tid = thread->files.tid;
	if (!may_read_memory(context, thread) || !is_native(context, thread))
		return false;
	struct auxv auxv = procfs_read_auxv(tid);
	uint64_t address = auxv.values[AT_RANDOM], cookie[2];
	if (!address)
		return false;
	read_cookie(tid, address, cookie);
	if (address == program->cookie_address &&
	    memcmp(cookie, program->cookie, sizeof cookie) == 0)
		return true;

	struct address_space *space =
		address_space_create(context->images, live_mappings_create(pid));
	if (!address_space_refresh(space, tid)) {
		address_space_destroy(space);
		return false;
	}
	program->execs += program->space != NULL;
	program_deinit(program);
	program->space = space;
	/* With no loader, what the kernel started may be ld.so, which maps the program itself. */
	program->entry = auxv.values[AT_BASE] ? auxv.values[AT_ENTRY] : 0;
	program->cookie_address = address;
	memcpy(program->cookie, cookie, sizeof cookie);
	if (context->finds_runtimes)
		program->runtimes = runtime_set_create(
			(struct runtime_options){.pid = pid,
						 .hides_threads = context->hides_runtimes,
						 .only_language = context->only_language,
						 .mixed = context->mixes_frames,
						 .reads_locals = context->reads_locals,
						 .diagnostics = &context->buffer->diagnostics});
	title_note_exec(thread->process, NULL, context->buffer);
	thread_name_expect_change(thread);
	return true;
}

static void update_runtimes(const struct thread *thread)
{
	const struct program *program = &thread->process->program;
	if (program->runtimes)
		runtime_set_update(program->runtimes, program->space, thread->files.tid);
}

bool program_prepare(const struct program_context *context, struct thread *thread)
{
	struct program *program = &thread->process->program;
	if (program->unreadable || (!program->space && !identify(context, thread)))
		return false;
	program->was_read = true;
	update_runtimes(thread);
	return true;
}

bool program_confirm(const struct program_context *context, struct thread *thread)
{
	const struct program *program = &thread->process->program;
	uint64_t cookie[2];
	read_cookie(thread->files.tid, program->cookie_address, cookie);
	bool is_same = program->space && memcmp(cookie, program->cookie, sizeof cookie) == 0;
	/* Zeros mean that an exec kept it from being read, and would match any later program. */
	if (is_same && (cookie[0] || cookie[1]))
		return true;
	uint64_t execs = program->execs;
	return identify(context, thread) && is_same && program->execs == execs;
}

void program_refresh(const struct program_context *context, struct thread *thread)
{
	struct program *program = &thread->process->program;
	if (program->unreadable)
		identify(context, thread);
	else if (program->was_read && program_confirm(context, thread))
		address_space_refresh(program->space, thread->files.tid);
	program->was_read = false;
}

void program_read_mappings(struct process *process)
{
	struct address_space *space = process->program.space;
	if (!space || address_space_refresh(space, process->pid))
		return;
	/* Its first thread has exited, and the others may not be known yet. */
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", process->pid);
	for (size_t i = 0; i < tids.count && !address_space_refresh(space, tids.items[i]); i++)
		continue;
}

bool program_has_runtime(struct thread *thread)
{
	const struct runtime_set *runtimes = thread->process->program.runtimes;
	update_runtimes(thread);
	return runtimes && runtime_set_found(runtimes);
}
