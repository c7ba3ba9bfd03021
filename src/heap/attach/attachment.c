#include "heap/attach/attachment.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "heap/object_patches.h"
#include "heap/offer.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>

/* A program that keeps its loader busy is attached to all the same, after this many looks. */
enum { MOST_UNSETTLED_READS = 20 };
enum { MOST_ATTEMPTS = 10 };

#define STATE_FIELD(attachment, field)                                                             \
	((attachment)->parameters.state_address + offsetof(union gate_state, field))
#define HOOKS_FIELD(attachment, field) ((attachment)->hooks + offsetof(struct hooks, field))

static union gate_state read_state(const struct heap_attachment *attachment)
{
	return (union gate_state){
		memory_word(&attachment->target.memory, STATE_FIELD(attachment, word))};
}

static void write_byte(const struct heap_attachment *attachment, uint64_t address, uint8_t byte)
{
	memory_write(&attachment->target, address, &byte, sizeof byte);
}

static void set_open(const struct heap_attachment *attachment, bool is_open)
{
	write_byte(attachment, STATE_FIELD(attachment, is_open), is_open);
}

/* Large libraries take long to read, so the program waits only for those that have just come. */
static void close_gate(struct heap_attachment *attachment)
{
	library_list_refresh(&attachment->list);
	set_open(attachment, false);
	library_list_refresh(&attachment->list);
}

/* False in the middle of an exec, and after one or an exit, which is no reason to refuse. */
static bool is_still_running(const struct heap_attachment *attachment)
{
	return memory_read(&attachment->target.memory, attachment->list.auxv.values[AT_RANDOM],
			   &(char){0}, 1);
}

/* The program's path is the last string on the stack, and only the spare word follows it. */
static uint64_t find_state(const struct library_list *list)
{
	char path[PATH_MAX + 1] = "";
	memory_read_some(list->memory, list->auxv.values[AT_EXECFN], path, PATH_MAX);
	uint64_t address = list->auxv.values[AT_EXECFN] + strlen(path) + 1;
	return (address + sizeof(union gate_state)) % (uint64_t)getpagesize() == 0 ? address : 0;
}

/* The permanent libraries never change, so every attach finds the same place. */
static uint64_t find_room(const struct library_list *list, size_t size)
{
	struct interval best = {0};
	array_for_each (library, &list->libraries) {
		struct interval padding = library->padding;
		/* Debuggers read the vDSO's section headers, which lie in its padding. */
		bool is_vdso = library->bias == list->auxv.values[AT_SYSINFO_EHDR];
		if (library->is_permanent && !is_vdso &&
		    padding.end - padding.start > best.end - best.start)
			best = padding;
	}
	return best.end - best.start >= size ? best.start : 0;
}

static void note_shim(struct heap_attachment *attachment, union gate_state state)
{
	uint64_t base = (uint64_t)state.result * GATE_PAGE;
	attachment->hooks = base + attachment->parameters.hooks_offset;
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		attachment->routes.wrappers[hook] = base + attachment->file->wrappers[hook];
}

/* Takes over what an earlier attach has left, if there was one. */
static bool plan_gate(struct heap_attachment *attachment, struct error *error)
{
	struct gate_parameters *parameters = &attachment->parameters, earlier = {0};
	struct routes *routes = &attachment->routes;
	attachment->gate = find_room(&attachment->list, attachment->file->gate_bytes);
	parameters->state_address = find_state(&attachment->list);
	if (!attachment->gate)
		return error_set(error, "none of its libraries has room for sprof's code");
	memory_read(&attachment->target.memory, attachment->gate, &earlier, sizeof earlier);
	bool was_attached = memcmp(earlier.magic, parameters->magic, sizeof earlier.magic) == 0;
	if (was_attached && earlier.fingerprint != parameters->fingerprint)
		return error_set(error, "another build of sprof has left its code there; attach "
					"with that one");
	union gate_state state = read_state(attachment);
	if (!parameters->state_address || (!was_attached && state.word))
		return error_set(error, "it has overwritten the top of its stack, where sprof "
					"would keep a word");

	*routes = (struct routes){&attachment->target, &attachment->list,
				  .stubs = attachment->gate + sizeof *parameters};
	if (was_attached)
		memcpy(routes->originals, earlier.originals, sizeof routes->originals);
	if (state.stage == GATE_MAPPED)
		note_shim(attachment, state);
	routes_find_originals(routes);
	memcpy(parameters->originals, routes->originals, sizeof routes->originals);
	return true;
}

static bool take_lock(struct heap_attachment *attachment, pid_t pid, struct error *error)
{
	attachment->lock_fd = procfs_open("%d", pid);
	return flock(attachment->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
	       error_set(error, "another sprof is sampling its heap; end that first");
}

enum preparation attachment_prepare(struct heap_attachment *attachment,
				    const struct shim_file *file, pid_t pid, pid_t tid,
				    struct error *error)
{
	*attachment = (struct heap_attachment){.file = file,
					       .lock_fd = -1,
					       .parameters = file->parameters,
					       .pid_namespace = pid_namespace_of(tid)};
	attachment->parameters.pid = pid_namespace_inner_id(pid);
	struct library_list *list = &attachment->list;
	if (!writable_memory_init(&attachment->target, tid)) {
		error_set_errno(error, "its memory cannot be opened for writing");
		return NOT_LOADED_YET;
	}
	library_list_init(list, &attachment->target.memory, tid);
	if (list->is_static && is_still_running(attachment)) {
		error_set(error, "it is statically linked");
		return REFUSED;
	}
	bool is_settled = false;
	for (int i = 0; !is_settled && i < MOST_UNSETTLED_READS; i++)
		is_settled = library_list_refresh(list);
	if (!library_list_loader(list) || !library_list_definer(list, SYMBOL_LIBC_START_MAIN)) {
		error_set(error, "it has loaded no C library");
		return NOT_LOADED_YET;
	}
	if (take_lock(attachment, pid, error) && plan_gate(attachment, error))
		return PREPARED;
	return is_still_running(attachment) ? REFUSED : NOT_LOADED_YET;
}

/* A child has its parent's state, but not the thread that was setting the shim up. */
static void forget_unfinished_steps(struct heap_attachment *attachment, pid_t earlier_pid)
{
	union gate_state state = read_state(attachment);
	bool is_copy = earlier_pid != attachment->parameters.pid;
	if (state.stage == GATE_FAILED || (is_copy && state.stage != GATE_MAPPED))
		write_byte(attachment, STATE_FIELD(attachment, stage), GATE_UNCLAIMED);
	if (is_copy && attachment->hooks)
		memory_write(&attachment->target, HOOKS_FIELD(attachment, handshake),
			     &(struct handshake){0}, offsetof(struct handshake, key));
}

/* Threads may be running an earlier gate, so a word that stays the same is not written. */
static bool write_gate(struct heap_attachment *attachment)
{
	size_t count = howmany(attachment->file->gate_bytes, sizeof(uint64_t));
	AUTO_FREE uint64_t *old = xcalloc(count, sizeof *old), *new = xcalloc(count, sizeof *new);
	memcpy(new, attachment->file->gate, attachment->file->gate_bytes);
	memcpy(new, &attachment->parameters, sizeof attachment->parameters);
	if (!memory_read(&attachment->target.memory, attachment->gate, old, count * sizeof *old))
		return false;
	if (*old != *new)
		return memory_write(&attachment->target, attachment->gate, new,
				    count * sizeof *new);
	forget_unfinished_steps(attachment, ((const struct gate_parameters *)old)->pid);
	for (size_t i = 0; i < count; i++)
		if (old[i] != new[i] &&
		    !memory_write_word(&attachment->target, attachment->gate + i * sizeof *new,
				       new[i]))
			return false;
	return true;
}

static void write_words(const struct heap_attachment *attachment, uint64_t address,
			const void *words, size_t size)
{
	for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
		uint64_t word;
		memcpy(&word, (const char *)words + offset, sizeof word);
		memory_write_word(&attachment->target, address + offset, word);
	}
}

static void write_hooks(struct heap_attachment *attachment)
{
	struct routes *routes = &attachment->routes;
	routes->wrappers[HOOK_dlopen] = routes->originals[HOOK_dlopen];
	const struct library *libc = library_list_definer(routes->list, SYMBOL_LIBC_START_MAIN);
	const struct library *allocator = library_list_definer(routes->list, HOOK_malloc);
	struct interval code =
		allocator && !routes->has_own_malloc ? allocator->code : (struct interval){0};
	struct process_facts facts = {
		.allocator_code_start = code.start,
		.allocator_code_size = code.end - code.start,
		.main_stack_top = routes->list->auxv.values[AT_RANDOM],
		.pid_namespace = attachment->pid_namespace,
		.pid = attachment->parameters.pid,
		.clock_gettime = (void *)libc->definitions[SYMBOL_CLOCK_GETTIME],
		.sched_getcpu = (void *)libc->definitions[SYMBOL_SCHED_GETCPU],
	};
	write_words(attachment, HOOKS_FIELD(attachment, next), routes->originals,
		    sizeof routes->originals);
	write_words(attachment, HOOKS_FIELD(attachment, wrappers), routes->wrappers,
		    sizeof routes->wrappers);
	write_words(attachment, HOOKS_FIELD(attachment, process), &facts, sizeof facts);
}

static void ask_for_channel(struct heap_attachment *attachment)
{
	attachment->attempt = (uint64_t)now_nsec();
	memory_write_word(&attachment->target, HOOKS_FIELD(attachment, handshake.wanted),
			  attachment->attempt);
}

/* Sampling starts with the channel, which comes last, so that no block's free is missed. */
static void start_shim(struct heap_attachment *attachment, pid_t tid, struct collector *collector)
{
	attachment->first_maps = procfs_read_maps(tid);
	/* A thread that was in the loader during the first pass may have bound more. */
	close_gate(attachment);
	routes_lead_to_gate(&attachment->routes);
	attachment->reader =
		collector_find(collector, memory_word(&attachment->target.memory,
						      HOOKS_FIELD(attachment, handshake.key)));
	/* A child of a process that is attached to has its channel. */
	if (attachment->reader)
		attachment->progress = ATTACHMENT_CONNECTED;
	else
		ask_for_channel(attachment);
	write_byte(attachment, STATE_FIELD(attachment, leads_to_shim), true);
	routes_bypass_gate(&attachment->routes);
	set_open(attachment, true);
}

static bool serve_gate(struct heap_attachment *attachment, pid_t tid, struct error *error)
{
	union gate_state state = read_state(attachment);
	attachment->progress =
		state.stage == GATE_UNCLAIMED ? ATTACHMENT_AWAITS_CALL : ATTACHMENT_UNDER_WAY;
	if (state.stage == GATE_UNCLAIMED && state.is_open)
		set_open(attachment,
			 false); /* a thread has lost patience, and the next tries again */
	if (state.stage == GATE_OFFERED) {
		AUTO_CLOSE int fd = offer_take(tid, (int)state.result, SHIM_FILE_NAME);
		if (fd >= 0 &&
		    write(fd, attachment->file->bytes, attachment->parameters.file_bytes) < 0)
			return error_set_errno(error, "sprof's code could not be written for it");
	}
	if (state.stage == GATE_MAPPED && !attachment->hooks) {
		note_shim(attachment, state);
		write_hooks(attachment);
	}
	return state.stage != GATE_FAILED ||
	       error_set(error, "it could not map sprof's code (%s)", strerror((int)state.result));
}

static bool serve_handshake(struct heap_attachment *attachment, pid_t tid,
			    struct collector *collector, struct error *error)
{
	struct handshake handshake = {0};
	memory_read(&attachment->target.memory, HOOKS_FIELD(attachment, handshake), &handshake,
		    sizeof handshake);
	attachment->progress =
		handshake.begun == handshake.ended ? ATTACHMENT_AWAITS_CALL : ATTACHMENT_UNDER_WAY;
	if ((attachment->reader = collector_find(collector, handshake.key))) {
		attachment->progress = ATTACHMENT_CONNECTED;
	} else if (handshake.offered_fd > 0) {
		AUTO_CLOSE int fd =
			offer_take(tid, (int)handshake.offered_fd - 1, CHANNEL_FILE_NAME);
		if (fd >= 0 && !collector_add_offer(collector, fd, true))
			return error_set_errno(error, "sprof could not share memory with it");
	} else if (handshake.ended == attachment->attempt) {
		if (++attachment->failed_attempts == MOST_ATTEMPTS)
			return error_set(error, "it could not share memory with sprof, as when it "
						"has no descriptor or address space left");
		ask_for_channel(attachment);
	}
	return true;
}

bool attachment_advance(struct heap_attachment *attachment, pid_t tid, struct collector *collector,
			struct error *error)
{
	if (attachment->progress == ATTACHMENT_PREPARED) {
		if (!write_gate(attachment))
			return !is_still_running(attachment) ||
			       error_set_errno(error,
					       "the kernel does not let sprof write to its code");
		attachment->progress = ATTACHMENT_AWAITS_CALL;
		if (attachment->hooks)
			write_hooks(attachment);
		close_gate(attachment);
		routes_lead_to_gate(&attachment->routes);
	}
	if (!attachment->attempt && !attachment->reader) {
		if (!serve_gate(attachment, tid, error))
			return false;
		if (attachment->hooks)
			start_shim(attachment, tid, collector);
	}
	return !attachment->attempt || attachment->progress == ATTACHMENT_CONNECTED ||
	       serve_handshake(attachment, tid, collector, error);
}

static void leave(struct heap_attachment *attachment)
{
	if (attachment->hooks) {
		memory_write_word(&attachment->target, HOOKS_FIELD(attachment, handshake.wanted),
				  0);
		object_patches_remove(&attachment->target, attachment->hooks);
	}
	close_gate(attachment);
	routes_restore(&attachment->routes);
	set_open(attachment, true);
}

void attachment_deinit(struct heap_attachment *attachment)
{
	if (attachment->progress != ATTACHMENT_PREPARED)
		leave(attachment);
	free(attachment->first_maps);
	library_list_deinit(&attachment->list);
	writable_memory_deinit(&attachment->target);
	cleanup_close(&attachment->lock_fd);
}
