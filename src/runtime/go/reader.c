#include "runtime/go/reader.h"

#include "runtime/go/mutexes.h"

#include <stdlib.h>

/* The runtime keeps these numbers from version to version. */
enum g_status {
	G_IDLE = 0,
	G_RUNNABLE = 1,
	G_RUNNING = 2,
	G_SYSCALL = 3,
	G_WAITING = 4,
	G_DEAD = 6,
	G_COPYING_STACK = 8,
	G_PREEMPTED = 9,
	G_LEAKED = 10,
	G_DEAD_EXTRA = 11,
	G_SCANNED = 0x1000, /* a flag */
};

enum {
	ATTEMPTS = 3,
	MAIN_GOROUTINE = 1,
	MOST_STACK_BYTES = 16 << 20,
};

void go_reader_deinit(struct go_reader *reader)
{
	array_deinit(&reader->copies);
	array_deinit(&reader->found);
	free(reader->mutex_wait);
}

static struct go_g decode(const struct go_reader *reader, const uint8_t *bytes)
{
	struct go_g g = g_layout_decode(&reader->program->layout, bytes);
	g.status &= ~(uint64_t)G_SCANNED;
	return g;
}

static bool read_ranges(const struct go_reader *reader, const struct memory_range *ranges,
			size_t count)
{
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += ranges[i].size;
	return reader->memory->read(reader->memory, ranges, count) == size;
}

static const struct go_entry *entry_of(const struct go_reader *reader, const struct go_g *g)
{
	struct go_program *program = reader->program;
	return go_entry_at(&program->sites,
			   g->start_pc ? g->start_pc - reader->bias : program->callback_pc);
}

static enum go_role role_of(const struct go_reader *reader, const struct go_g *g)
{
	const struct go_entry *entry = g->start_pc ? entry_of(reader, g) : NULL;
	return entry ? entry->role : GO_ROLE_OWN;
}

/* `g` becomes what it is after the read. */
static enum task_result read_running(struct go_reader *reader, uint64_t address, struct go_g *g,
				     struct task *task)
{
	const struct g_layout *layout = &reader->program->layout;
	uint64_t tid;
	uint8_t bytes[GO_LARGEST_G];
	struct memory_range ranges[] = {{address, bytes, layout->size},
					{g->m + layout->tid_in_m, &tid, sizeof tid}};
	size_t size = reader->memory->read(reader->memory, ranges, COUNT_OF(ranges));
	if (size < layout->size)
		return TASK_TORN;
	struct go_g before = *g;
	*g = decode(reader, bytes);
	/* It may have stopped since, but to ask for more would lose the shortest runs. */
	if (size < layout->size + sizeof tid || tid == 0 || tid > INT32_MAX || g->id != before.id ||
	    g->start_pc != before.start_pc || g->creator_pc != before.creator_pc)
		return TASK_TORN;

	task->state = TASK_RUNNING;
	task->inner_tid = (pid_t)tid;
	const struct go_entry *entry = entry_of(reader, g);
	if (entry) {
		task->entry_start = entry->frame.address;
		task->entry_end = entry->end;
		array_push(&task->frames.frames, (struct stack_frame){.native = &entry->frame});
	}
	return TASK_READ;
}

static struct go_stack registers_of(const struct go_g *g)
{
	if (g->syscall_sp)
		return (struct go_stack){.pc = g->syscall_pc, .sp = g->syscall_sp};
	return (struct go_stack){.pc = g->saved_pc, .sp = g->saved_sp, .link = g->saved_link};
}

static bool is_same(const struct go_g *a, const struct go_g *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

static bool has_same_stack(const struct go_g *a, const struct go_g *b)
{
	return a->status == b->status && a->id == b->id && a->stack_high == b->stack_high &&
	       registers_of(a).sp == registers_of(b).sp;
}

/*
 * Copies the stack twice, between three reads of the g, in one call. One copy would not do: a
 * goroutine can leave a system call and come back to it by another way, with no trace in its g.
 * `g` says where the stack was, and becomes the latest that was read.
 */
static bool copy_stack(struct go_reader *reader, uint64_t address, struct go_g *g,
		       struct go_stack *stack)
{
	uint64_t sp = registers_of(g).sp;
	size_t whole = g->stack_low <= sp && sp < g->stack_high ? g->stack_high - sp : 0;
	size_t size = MIN(whole, MOST_STACK_BYTES), g_size = reader->program->layout.size;
	array_reserve(&reader->copies, 2 * size + 1);
	uint8_t *copy = reader->copies.items, bytes[3][GO_LARGEST_G];
	struct memory_range ranges[] = {
		{address, bytes[0], g_size}, {sp, copy, size},
		{address, bytes[1], g_size}, {sp, copy + size, size},
		{address, bytes[2], g_size},
	};
	if (!read_ranges(reader, ranges, COUNT_OF(ranges)))
		return false;

	struct go_g planned = *g, first = decode(reader, bytes[0]),
		    second = decode(reader, bytes[1]);
	*g = decode(reader, bytes[2]);
	*stack = registers_of(g);
	stack->bias = reader->bias;
	stack->copy = (struct bytes){copy, size};
	stack->again = (struct bytes){copy + size, size};
	stack->is_cut = size < whole;
	return size > 0 && has_same_stack(&planned, g) && is_same(&first, g) && is_same(&second, g);
}

static bool calls_program(const go_site_list *found)
{
	array_for_each (site, found)
		if ((*site)->role == GO_ROLE_OWN)
			return true;
	return false;
}

/* As in Go's tracebacks, a goroutine that has only hidden frames shows those. */
static void list_frames(const go_site_list *found, struct frame_list *frames)
{
	array_for_each (site, found)
		array_for_each (frame, &(*site)->shown)
			array_push(&frames->frames, *frame);
	if (frames->frames.count == 0)
		array_for_each (site, found)
			array_push(&frames->frames,
				   (struct stack_frame){.native = &(*site)->whole});
}

static const char *wait_reason_of(const struct go_reader *reader, const struct go_g *g)
{
	if (g->status == G_SYSCALL)
		return "syscall";
	const char *reason = g->wait_reason < GO_WAIT_REASONS
				     ? reader->program->wait_reasons[g->wait_reason]
				     : "";
	return *reason ? reason : "waiting";
}

/* The runtime parks a goroutine for a moment on its way from preempted to runnable. */
static bool is_ready(const struct go_reader *reader, const struct go_g *g)
{
	return g->status == G_RUNNABLE || g->status == G_PREEMPTED ||
	       strcmp(wait_reason_of(reader, g), "preempted") == 0;
}

static enum task_result read_stopped(struct go_reader *reader, uint64_t address, struct go_g *g,
				     struct task *task)
{
	struct go_stack stack;
	if (!copy_stack(reader, address, g, &stack))
		return TASK_TORN;
	enum go_walk_end end = go_backtrace(&reader->program->sites, &stack, &reader->found);
	if (end == GO_WALK_TORN)
		return TASK_TORN;
	if (role_of(reader, g) == GO_ROLE_FINALIZER && end == GO_WALK_ROOT &&
	    !calls_program(&reader->found))
		return TASK_ABSENT;
	list_frames(&reader->found, &task->frames);
	task->frames.truncated = end == GO_WALK_CUT;
	task->state = is_ready(reader, g) ? TASK_READY : TASK_WAITING;
	if (task->state == TASK_WAITING) {
		struct parked_goroutine parked = {address, wait_reason_of(reader, g), &stack,
						  &reader->found};
		free(reader->mutex_wait);
		reader->mutex_wait = go_name_mutex_wait(reader->program, reader->memory, &parked);
		task->wait_reason = reader->mutex_wait ?: parked.reason;
	}
	return TASK_READ;
}

static enum task_result attempt_read(struct go_reader *reader, uint64_t address, struct go_g *g,
				     struct task *task)
{
	if (role_of(reader, g) == GO_ROLE_RUNTIME)
		return TASK_ABSENT;
	switch (g->status) {
	case G_IDLE:
	case G_DEAD:
	case G_DEAD_EXTRA:
		return TASK_ABSENT;
	case G_RUNNING:
	case G_COPYING_STACK:
		return read_running(reader, address, g, task);
	case G_RUNNABLE:
	case G_SYSCALL:
	case G_WAITING:
	case G_PREEMPTED:
	case G_LEAKED:
		return read_stopped(reader, address, g, task);
	default:
		return TASK_TORN;
	}
}

static const struct stack_frame *creator_of(struct go_reader *reader, const struct go_g *g)
{
	const struct go_site *site =
		go_site_at(&reader->program->sites, g->creator_pc - reader->bias, 0);
	if (!site || site->shown.count == 0 || g->id == MAIN_GOROUTINE)
		return NULL;
	return &site->shown.items[site->shown.count - 1];
}

enum task_result go_reader_read(struct go_reader *reader, uint64_t address, struct task *task)
{
	uint8_t bytes[GO_LARGEST_G];
	/* A g is never freed, so the process has ended. */
	if (!memory_read(reader->memory, address, bytes, reader->program->layout.size))
		return TASK_ABSENT;
	go_sites_trim(&reader->program->sites);
	struct go_g g = decode(reader, bytes);
	enum task_result result = TASK_TORN;
	for (int attempt = 0; attempt < ATTEMPTS && result == TASK_TORN; attempt++)
		result = attempt_read(reader, address, &g, task);
	if (result == TASK_READ) {
		task->kind = "goroutine";
		task->number = g.id;
		task->creator = creator_of(reader, &g);
	}
	return result;
}
