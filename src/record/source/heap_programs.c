#include "record/source/heap_programs.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "heap/attach/obstacles.h"
#include "heap/offer.h"
#include "heap/preload.h"
#include "heap/program.h"
#include "runtime/sanitizer.h"

#include <string.h>

/* A younger program may be about to exec or to end, and is not attached to. */
#define SETTLING_NSEC (50 * NSEC_PER_MSEC)
/* How long a program may take to load its libraries. */
#define LOADING_NSEC (2 * NSEC_PER_SEC)

enum program_stage { UNKNOWN, PRELOADED, ATTACHED, GIVEN_UP };

struct program_watch {
	uint64_t execs; /* one more than the program's, for which the rest holds */
	int64_t since_nsec;
	enum program_stage stage;
	const char *lack;		    /* why a launched program has no shim; or NULL */
	struct heap_attachment *attachment; /* or NULL */
	uint64_t generation;		    /* of its address space, when that was last searched */
};

void heap_programs_init(struct heap_programs *programs, struct sampler *sampler,
			struct heap_senders *senders)
{
	*programs = (struct heap_programs){sampler, senders,
					   .part = process_table_add_process_part(
						   &sampler->table, sizeof(struct program_watch))};
}

void heap_programs_deinit(struct heap_programs *programs)
{
	shim_file_deinit(&programs->file);
}

static void detach(struct program_watch *watch)
{
	if (watch->attachment)
		attachment_deinit(watch->attachment);
	free(TAKE(watch->attachment));
}

static struct program_watch *watch_of(struct heap_programs *programs, const struct process *process)
{
	struct program_watch *watch = process_part(process, programs->part);
	if (watch->execs != process->program.execs + 1) {
		detach(watch);
		*watch = (struct program_watch){process->program.execs + 1,
						.since_nsec = kernel_now()};
	}
	return watch;
}

#define EXPLAIN(programs, process, code, format, ...)                                              \
	((programs)->has_explained = true,                                                         \
	 diagnostics_notice(&(programs)->sampler->buffer.diagnostics, code,                        \
			    "process %d (%s) " format, (process)->pid, program_name(process),      \
			    ##__VA_ARGS__))

void heap_programs_note_own_malloc(struct heap_programs *programs, const struct process *process)
{
	EXPLAIN(programs, process, "heap_own_malloc",
		"has a malloc of its own, so only the memory that it maps is seen; --memory shows "
		"which code uses it");
}

static void *probe_go(struct image *image, const void *section)
{
	uint64_t address, size;
	return image_find_section(image, section, &address, &size) ? image : NULL;
}

static bool has_go_code(const struct address_space *space)
{
	static const char section[] = GO_SECTION;
	const struct code_region *regions;
	for (size_t i = address_space_regions(space, &regions); i-- > 0;)
		if (image_memo(regions[i].image, section, probe_go, NULL))
			return true;
	return false;
}

static bool has_second_libc(const struct address_space *space)
{
	const struct code_region *regions, *first = NULL;
	for (size_t i = address_space_regions(space, &regions); i-- > 0;) {
		/* Before glibc 2.34, the file has the version in its name. */
		const char *file = basename(image_path(regions[i].image));
		if (!starts_with(file, "libc.so") && !starts_with(file, "libc-2."))
			continue;
		if (first && first->bias != regions[i].bias)
			return true;
		first = &regions[i];
	}
	return false;
}

static void explain_other_heaps(struct heap_programs *programs, const struct process *process)
{
	struct program_watch *watch = watch_of(programs, process);
	const struct address_space *space = process->program.space;
	if (!space || watch->generation == address_space_generation(space))
		return;
	watch->generation = address_space_generation(space);
	if (has_go_code(space))
		EXPLAIN(programs, process, "heap_go",
			"has Go code, whose heap is not seen; --memory shows which code makes it "
			"grow");
	if (has_second_libc(space))
		EXPLAIN(programs, process, "heap_second_libc",
			"has loaded a second C library, as dlmopen does, whose heap is not seen; "
			"--memory shows which code makes it grow");
}

static enum preparation prepare(struct heap_programs *programs, struct thread *thread,
				struct error *reason)
{
	const struct program *program = &thread->process->program;
	struct program_watch *watch = watch_of(programs, thread->process);
	if (!programs->file.bytes && !shim_file_init(&programs->file, reason)) {
		shim_file_deinit(&programs->file);
		return REFUSED;
	}
	if (sanitizer_is_mapped(program->space, program->entry)) {
		error_set(reason, "it runs under a sanitizer, which needs malloc to itself");
		return REFUSED;
	}
	watch->attachment = xcalloc(1, sizeof *watch->attachment);
	enum preparation result = attachment_prepare(watch->attachment, &programs->file,
						     thread->files.pid, thread->files.tid, reason);
	if (watch->attachment->list.is_static && has_go_code(program->space))
		error_set(reason,
			  "it is a Go program, whose heap is not seen, and is statically linked");
	if (result == PREPARED &&
	    !obstacles_check(thread->files.pid,
			     programs->sampler->config.ptrace != PTRACE_USE_NEVER, reason))
		result = REFUSED;
	if (result != PREPARED)
		detach(watch);
	return result;
}

static bool advance(struct heap_programs *programs, struct thread *thread, struct error *reason)
{
	struct program_watch *watch = watch_of(programs, thread->process);
	struct heap_attachment *attachment = watch->attachment;
	if (watch->stage != ATTACHED) {
		watch->stage = ATTACHED;
		heap_senders_add(
			programs->senders, thread->process,
			process_key(attachment->pid_namespace, attachment->parameters.pid));
		if (attachment->routes.has_own_malloc)
			heap_programs_note_own_malloc(programs, thread->process);
	}
	return attachment_advance(attachment, thread->files.tid,
				  programs->sampler->config.heap_collector, reason);
}

static bool refuse(const struct process *process, const struct error *reason, struct error *error)
{
	return error_set(
		error,
		"cannot sample the heap of %d (%s): %s; --memory shows which code makes it "
		"grow, and changes nothing in it",
		process->pid, program_name(process), reason->message);
}

static bool prepare_named(struct heap_programs *programs, struct process *process,
			  struct error *reason)
{
	for (int64_t until_nsec = kernel_now() + LOADING_NSEC;;
	     kernel_sleep_until(kernel_now() + NSEC_PER_MSEC)) {
		struct thread *thread = process_any_thread(process);
		while (thread && thread_read_state(thread) == THREAD_GONE)
			thread = process_any_thread(process);
		if (!thread || !sampler_prepare(programs->sampler, thread))
			return error_set(reason, "it has just exited, or may not be read");
		sampler_confirm(programs->sampler, thread);
		enum preparation result = prepare(programs, thread, reason);
		if (result != NOT_LOADED_YET || kernel_now() >= until_nsec)
			return result == PREPARED;
	}
}

bool heap_programs_attach_all(struct heap_programs *programs, struct error *error)
{
	const struct sampler *sampler = programs->sampler;
	struct error reason;
	array_for_each (pid, &sampler->config.selection->pids) {
		struct process *process = process_table_find(&sampler->table, *pid);
		if (process && !prepare_named(programs, process, &reason))
			return refuse(process, &reason, error);
	}
	array_for_each (process, &sampler->table.processes) {
		struct program_watch *watch = watch_of(programs, *process);
		watch->since_nsec -= SETTLING_NSEC;
		if (watch->attachment && !advance(programs, process_any_thread(*process), &reason))
			return refuse(*process, &reason, error);
	}
	return true;
}

static enum coverage give_up(struct heap_programs *programs, const struct process *process,
			     const struct error *reason)
{
	struct program_watch *watch = watch_of(programs, process);
	struct error refusal;
	refuse(process, reason, &refusal);
	detach(watch);
	watch->stage = GIVEN_UP;
	if (process->pid == programs->sampler->config.target_pid &&
	    !programs->sampler->config.is_launched)
		diagnostics_fail(&programs->sampler->buffer.diagnostics, "heap_not_attached", "%s",
				 refusal.message);
	else if (!watch->lack)
		diagnostics_notice(&programs->sampler->buffer.diagnostics, "heap_not_attached",
				   "%s", refusal.message);
	programs->has_explained = true;
	return NOT_COVERED;
}

static void explain_lack(struct heap_programs *programs, const struct process *process)
{
	struct program_watch *watch = watch_of(programs, process);
	if (watch->lack)
		EXPLAIN(programs, process, "heap_not_loaded",
			"did not load the heap library, since %s, so %s are missing; "
			"--memory works without the library",
			TAKE(watch->lack),
			watch->attachment ? "its allocations until sprof attached"
					  : "its allocations");
}

static enum coverage continue_attaching(struct heap_programs *programs, struct thread *thread)
{
	const struct heap_attachment *attachment = watch_of(programs, thread->process)->attachment;
	struct heap_sender *sender = heap_sender_of(programs->senders, thread->process);
	struct error reason;
	if (attachment->progress == ATTACHMENT_CONNECTED)
		return COVERED;
	if (!advance(programs, thread, &reason))
		return give_up(programs, thread->process, &reason);
	if (attachment->progress != ATTACHMENT_CONNECTED)
		return attachment->progress == ATTACHMENT_UNDER_WAY ? CONNECTING : MAY_CONNECT;
	sender->reader = attachment->reader;
	sender->hooks = attachment->hooks;
	return COVERED;
}

static bool answer_offer(struct heap_programs *programs, const struct thread *thread)
{
	AUTO_CLOSE int fd = offer_search(thread->files.tid, CHANNEL_FILE_NAME);
	programs->had_offers |= fd >= 0;
	return fd >= 0 && collector_add_offer(programs->sampler->config.heap_collector, fd, false);
}

static bool has_loaded_shim(const struct process *process)
{
	AUTO_FREE char *maps = procfs_read_maps(process->pid);
	return maps && strstr(maps, "/" PRELOADED_SHIM);
}

static enum coverage try_to_attach(struct heap_programs *programs, struct thread *thread,
				   bool is_overdue)
{
	struct error reason;
	enum preparation result = prepare(programs, thread, &reason);
	/* The loader maps the shim before the C library, which it has only now been seen to have.
	 */
	if (!is_overdue && (result == NOT_LOADED_YET || has_loaded_shim(thread->process))) {
		detach(watch_of(programs, thread->process));
		return NOT_COVERED;
	}
	enum coverage coverage = result == PREPARED ? continue_attaching(programs, thread)
						    : give_up(programs, thread->process, &reason);
	explain_lack(programs, thread->process);
	return coverage;
}

static enum coverage examine(struct heap_programs *programs, struct thread *thread)
{
	const struct sampler_config *config = &programs->sampler->config;
	struct program_watch *watch = watch_of(programs, thread->process);
	AUTO_FREE char *maps = procfs_read_maps(thread->files.pid);
	/* The list ends early, before the stack, if the process exits while it is read. */
	if (!maps || !strstr(maps, "[stack]"))
		return COVERED;
	struct channel_reader *reader = collector_find_mapped(config->heap_collector, maps);
	bool is_preloaded = strstr(maps, "/" PRELOADED_SHIM) && config->is_launched;
	int64_t age_nsec = kernel_now() - watch->since_nsec;
	heap_sender_of(programs->senders, thread->process)->reader = reader;
	watch->lack = config->is_launched && !reader
			      ? preload_explain_lack(thread->files.tid, is_preloaded)
			      : NULL;
	if (reader && is_preloaded) {
		watch->stage = PRELOADED;
		return COVERED;
	}
	if (is_preloaded && (answer_offer(programs, thread) || age_nsec < LOADING_NSEC))
		return MAY_CONNECT;
	/* A child of a process that is attached to has its slots too, which must be restored. */
	enum coverage coverage =
		age_nsec < SETTLING_NSEC || !thread->process->program.space
			? NOT_COVERED
			: try_to_attach(programs, thread, age_nsec >= LOADING_NSEC);
	return reader ? COVERED : coverage;
}

enum coverage heap_programs_check(struct heap_programs *programs, struct thread *thread)
{
	explain_other_heaps(programs, thread->process);
	switch (watch_of(programs, thread->process)->stage) {
	case UNKNOWN:
		return examine(programs, thread);
	case ATTACHED:
		return continue_attaching(programs, thread);
	case PRELOADED:
		return COVERED;
	default:
		return heap_sender_of(programs->senders, thread->process)->reader ? COVERED
										  : NOT_COVERED;
	}
}

char *heap_programs_take_first_maps(struct heap_programs *programs, const struct process *process)
{
	struct heap_attachment *attachment = watch_of(programs, process)->attachment;
	return attachment ? TAKE(attachment->first_maps) : NULL;
}

void heap_programs_note_start(struct heap_programs *programs, const struct process *process)
{
	watch_of(programs, process)->lack = NULL;
}

void heap_programs_leave(struct heap_programs *programs, const struct process *process,
			 bool is_alive)
{
	struct program_watch *watch = watch_of(programs, process);
	/* A young child may still be loading. */
	if (is_alive && process->pid != programs->sampler->config.target_pid)
		watch->lack = NULL;
	explain_other_heaps(programs, process);
	explain_lack(programs, process);
	if (watch->attachment && watch->attachment->progress == ATTACHMENT_AWAITS_CALL &&
	    !process->parent)
		EXPLAIN(programs, process, "heap_idle",
			"called no allocator while sprof was attached; if it grew, --memory shows "
			"where");
	detach(watch);
	watch->stage = GIVEN_UP;
}
