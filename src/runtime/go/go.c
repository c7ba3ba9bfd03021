#include "runtime/go/go.h"

#include "base/alloc.h"
#include "runtime/go/reader.h"

enum { WORD = sizeof(uint64_t), MOST_GOROUTINES = 1 << 22, LISTED_AT_ONCE = 1 << 14, ATTEMPTS = 3 };

struct go_process {
	struct go_reader reader; /* it has no program until tasks are first listed */
	struct task_listing listing;
	bool is_unsupported;
};

/* Most Go processes are never asked for tasks, so all else waits until one is. */
static void *probe(struct image *image)
{
	bool is_go = image_section(image, ".go.buildinfo") || image_section(image, ".gopclntab");
	return is_go ? xcalloc(1, 1) : NULL;
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	(void)probed;
	struct go_process *process = xcalloc(1, sizeof *process);
	process->reader = (struct go_reader){.memory = runtime->memory, .bias = runtime->bias};
	process->listing.version = 1;
	runtime->state = process;
	return ATTACH_DONE;
}

static void detach(struct runtime *runtime)
{
	struct go_process *process = runtime->state;
	go_reader_deinit(&process->reader);
	array_deinit(&process->listing.tasks);
	free(process);
}

static void give_up(struct runtime *runtime)
{
	((struct go_process *)runtime->state)->is_unsupported = true;
	diagnostics_notice(
		runtime->diagnostics, "go_unsupported",
		"the goroutines of %s cannot be read, so only its threads are shown: its "
		"Go runtime is older than 1.18, is obfuscated, or needs a newer sprof",
		image_path(runtime->image));
}

/* Adds some of those that are not yet listed. Fails if the slice was changing. */
static bool list_more(struct task_listing *listing, const struct memory *memory, uint64_t address,
		      size_t wanted)
{
	address_list *tasks = &listing->tasks;
	size_t known = tasks->count, count = MIN(wanted - known, LISTED_AT_ONCE);
	array_reserve(tasks, known + count);
	/* An array that has been replaced is soon freed. */
	uint64_t items, items_after;
	if (!memory_read(memory, address, &items, WORD))
		return false;
	struct memory_range ranges[] = {{items + known * WORD, tasks->items + known, count * WORD},
					{address, &items_after, WORD}};
	if (memory->read(memory, ranges, COUNT_OF(ranges)) != (count + 1) * WORD ||
	    items_after != items)
		return false;
	/* The length is stored before the newest item. */
	while (tasks->count < known + count && tasks->items[tasks->count])
		tasks->count++;
	listing->version += tasks->count > known;
	return tasks->count == known + count;
}

/* The runtime's pointers are not relocated until it runs, which any goroutine proves. */
static bool describe_program(struct runtime *runtime, struct go_program *program)
{
	if (program->is_described)
		return true;
	go_program_describe(program, runtime->memory, runtime->bias);
	if (!program->is_described && go_program_is_loaded(program, runtime->memory, runtime->bias))
		give_up(runtime);
	return program->is_described;
}

/* allgs only grows: a g that has ended stays in it, and is used again. */
static void update_listing(struct runtime *runtime, struct go_process *process)
{
	struct go_program *program = process->reader.program;
	struct task_listing *listing = &process->listing;
	uint64_t address = program->all_goroutines + runtime->bias;
	/* The runtime stores a new array before the length that needs it, so that is read first. */
	uint64_t length;
	if (!memory_read(runtime->memory, address + WORD, &length, WORD) ||
	    length <= listing->tasks.count || !describe_program(runtime, program))
		return;
	size_t wanted = MIN(length, MOST_GOROUTINES);
	for (int failures = 0; listing->tasks.count < wanted && failures < ATTEMPTS;)
		failures += !list_more(listing, runtime->memory, address, wanted);
	if (length > wanted && listing->tasks.count == wanted)
		diagnostics_notice(
			runtime->diagnostics, "goroutines_cut",
			"process %d has had over %d goroutines at once; the rest are left out",
			runtime->pid, MOST_GOROUTINES);
}

static const struct task_listing *list_tasks(struct runtime *runtime, enum task_search search)
{
	(void)search;
	struct go_process *process = runtime->state;
	if (!process->reader.program) {
		process->reader.program = go_program_of(runtime->image);
		if (!process->reader.program->all_goroutines)
			give_up(runtime);
		struct g_member sign = g_layout_sign(&process->reader.program->layout);
		process->listing.sign_offset = sign.offset;
		process->listing.sign_size = sign.size;
	}
	if (!process->is_unsupported)
		update_listing(runtime, process);
	return &process->listing;
}

static enum task_result read_task(struct runtime *runtime, uint64_t address, struct task *task)
{
	return go_reader_read(&((struct go_process *)runtime->state)->reader, address, task);
}

const struct runtime_ops go_ops = {
	.probe = probe,
	.attach = attach,
	.detach = detach,
	.list_tasks = list_tasks,
	.read_task = read_task,
};
