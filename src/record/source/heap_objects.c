#include "record/source/heap_objects.h"

#include "base/cleanup.h"
#include "heap/object_patches.h"
#include "target/kernel.h"

#define EXIT_NSEC NSEC_PER_SEC

void heap_objects_deinit(struct heap_objects *objects)
{
	array_deinit(&objects->kept);
	*objects = (struct heap_objects){0};
}

static struct runtime *find_interpreter(const struct process *process)
{
	const struct runtime_set *set = process->program.runtimes;
	for (size_t place = 0; set && place < runtime_set_size(set); place++) {
		struct runtime *runtime = runtime_set_at(set, place);
		if (runtime && runtime->ops->find_allocators)
			return runtime;
	}
	return NULL;
}

/* The address is the sender's word, so it must be of the program whose memory was opened. */
static bool open_program(struct writable_memory *target, const struct thread *thread)
{
	const struct program *program = &thread->process->program;
	return writable_memory_init(target, thread->files.tid) &&
	       memory_word(&target->memory, program->cookie_address) == program->cookie[0];
}

bool heap_objects_wrap(struct heap_objects *objects, struct sampler *sampler, struct thread *thread,
		       const struct heap_sender *sender)
{
	struct runtime *runtime =
		objects->is_settled || !sender->hooks ? NULL : find_interpreter(thread->process);
	AUTO(writable_memory_deinit) struct writable_memory target = {.fd = -1};
	if (!runtime || !open_program(&target, thread))
		return false;
	objects->is_settled = true;
	bool was_planned = object_patches_are_planned(&target, sender->hooks);
	if (!was_planned) {
		struct object_allocators found = runtime->ops->find_allocators(runtime);
		object_patches_plan(&target, sender->hooks, &found);
		if (!found.tables[0] && !found.are_unknown)
			return false;
	}
	if (object_patches_apply(&target, sender->hooks))
		return !was_planned;
	diagnostics_notice(
		&sampler->buffer.diagnostics, "heap_python_arenas",
		"process %d (%s) has changed Python's allocators, as tracemalloc and -X dev "
		"do, so a whole arena of small objects is charged to the one that asked for "
		"it; turn those off, or set PYTHONMALLOC=malloc",
		thread->process->pid, program_name(thread->process));
	return false;
}

bool heap_objects_keep(struct heap_objects *objects, const struct received_message *received)
{
	const struct message *message = &received->message;
	if (!message->in_shutdown)
		return false;
	if (!objects->shutdown_ticket)
		objects->shutdown_ticket = received->ticket;
	if (message->kind != MESSAGE_FREE || message->ticket >= objects->shutdown_ticket)
		return false;
	array_push(&objects->kept, message->ticket);
	return true;
}

void heap_objects_check(struct heap_objects *objects, struct diagnostics *diagnostics,
			struct thread *thread, const struct heap_sender *sender,
			struct live_allocations *live)
{
	AUTO(writable_memory_deinit) struct writable_memory target = {.fd = -1};
	if (!objects->shutdown_ticket || !open_program(&target, thread))
		return;
	struct runtime *runtime = find_interpreter(thread->process);
	if (!objects->ended_nsec && !(runtime && runtime->ops->has_started(runtime)))
		objects->ended_nsec = kernel_now();
	bool lives_on = objects->ended_nsec && kernel_now() - objects->ended_nsec >= EXIT_NSEC;
	if (!lives_on && object_patches_show_shutdown(&target, sender->hooks))
		return;
	/* Starting Python again resets its allocators in some versions, and not in others. */
	object_patches_remove(&target, sender->hooks);
	object_patches_ignore_shutdown(&target, sender->hooks);
	diagnostics_notice(
		diagnostics, "heap_python_ended",
		"process %d (%s) has ended its Python interpreter; the small objects of a "
		"later one are charged by whole arenas, unless PYTHONMALLOC=malloc is set",
		thread->process->pid, program_name(thread->process));
	array_for_each (ticket, &objects->kept)
		live_allocations_free(live, *ticket);
	objects->kept.count = objects->shutdown_ticket = objects->ended_nsec = 0;
}
