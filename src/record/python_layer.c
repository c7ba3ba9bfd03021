#include "record/python_layer.h"

#include "base/alloc.h"
#include "record/python_merge.h"
#include "record/python_probe.h"
#include "runtime/python/gil.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"

_Static_assert((int)PYTHON_NO_COLUMN == (int)NO_COLUMN, "columns are passed on as they are");

struct python_layer {
	struct journal *journal;
	pid_t pid;
	bool mixed;
	struct process_memory memory;
	struct python_probe probe;

	/* Set once an interpreter is found. */
	struct python_reader *reader;
	struct dispatch_table dispatch;
	uint64_t epoch; /* of the sites that tag the reader's places */

	struct gil_watch gil;
	size_t gil_turn;
	struct table outer_tids; /* by the tid within the target's pid namespace */

	struct merged_stack merged;
	ARRAY(site_id) sites;
	char *thread_name;
};

struct python_layer *python_layer_create(struct journal *journal, pid_t pid)
{
	struct python_layer *layer = xcalloc(1, sizeof *layer);
	layer->journal = journal;
	layer->pid = pid;
	layer->memory = process_memory_of(pid);
	layer->outer_tids = TABLE_OF(pid_t);
	return layer;
}

void python_layer_destroy(struct python_layer *layer)
{
	if (!layer)
		return;
	python_reader_destroy(layer->reader);
	python_probe_deinit(&layer->probe);
	dispatch_table_deinit(&layer->dispatch);
	gil_watch_deinit(&layer->gil);
	table_deinit(&layer->outer_tids);
	array_deinit(&layer->merged.frames);
	array_deinit(&layer->sites);
	free(layer->thread_name);
	free(layer);
}

void python_layer_set_mixed(struct python_layer *layer)
{
	layer->mixed = true;
}

void python_layer_probe(struct python_layer *layer, struct address_space *space, pid_t tid)
{
	layer->memory.tid = tid;
	if (!python_probe_update(&layer->probe, space, &layer->memory.memory, layer->journal))
		return;
	python_reader_destroy(layer->reader);
	layer->reader = NULL;
	dispatch_table_deinit(&layer->dispatch);

	const struct python_candidate *found = &layer->probe.found;
	if (!found->image)
		return;
	layer->reader = python_reader_create(&found->runtime, &layer->memory.memory, layer->mixed);
	if (layer->mixed)
		dispatch_table_init(&layer->dispatch, found->image);
}

bool python_layer_found(const struct python_layer *layer)
{
	return layer->reader || layer->probe.candidates.count > 0;
}

enum python_capture python_layer_capture(struct python_layer *layer, pid_t tid, bool held)
{
	if (!layer->reader)
		return PYTHON_NO_FRAMES;
	if (layer->epoch != journal_epoch(layer->journal)) {
		layer->epoch = journal_epoch(layer->journal);
		python_reader_forget_code(layer->reader);
	}
	layer->memory.tid = tid;
	enum python_read result = python_reader_capture(layer->reader, tid, held);
	if (result == READ_NO_FRAMES)
		return PYTHON_NO_FRAMES;
	journal_add_stat(layer->journal, STAT_PYTHON_READS, 1);
	journal_add_stat(layer->journal, STAT_PYTHON_REJECTED, result == READ_TORN);
	return result == READ_TORN ? PYTHON_TORN : PYTHON_CAPTURED;
}

static site_id python_site(struct journal *journal, const struct python_frame *frame)
{
	if (!frame->place)
		return journal_marker_site(journal, frame->function);
	if (frame->line_lost)
		journal_add_stat(journal, STAT_PYTHON_LINES_LOST, 1);
	if (!frame->place->tag) {
		const struct python_position *position = &frame->place->position;
		struct named_site site = {
			.function = frame->function,
			.path = frame->path,
			.language = LANGUAGE_PYTHON,
			.line = position->line,
			.end_line = position->end_line,
			.column = position->column,
			.end_column = position->end_column,
		};
		frame->place->tag = journal_named_site(journal, &site);
	}
	return frame->place->tag;
}

static site_id merged_site(struct journal *journal, const struct merged_frame *frame)
{
	if (frame->python)
		return python_site(journal, frame->python);
	if (frame->native)
		return journal_mixed_site(journal, frame->native);
	return journal_marker_site(journal, "[unmerged]");
}

trace_id python_layer_trace(struct python_layer *layer, const struct walk *native)
{
	const struct python_stack *stack = python_reader_decode(layer->reader);
	if (!stack) {
		journal_add_stat(layer->journal, STAT_PYTHON_REJECTED, 1);
		return 0;
	}
	layer->sites.count = 0;
	if (native) {
		python_merge(&layer->merged, stack, native, layer->probe.found.image,
			     &layer->dispatch);
		array_for_each (frame, &layer->merged.frames)
			array_push(&layer->sites, merged_site(layer->journal, frame));
	} else {
		array_for_each (frame, &stack->frames)
			array_push(&layer->sites, python_site(layer->journal, frame));
	}
	return journal_trace(layer->journal, layer->sites.items, layer->sites.count,
			     native ? layer->merged.truncated : stack->truncated);
}

static void list_outer_tids(struct python_layer *layer)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", layer->pid);
	table_deinit(&layer->outer_tids);
	array_for_each (tid, &tids) {
		pid_t inner = pid_namespace_inner_id(*tid);
		*(pid_t *)table_at(&layer->outer_tids, &inner, sizeof inner) = *tid;
	}
}

/* Returns 0 for a thread that has ended. */
static pid_t outer_tid(struct python_layer *layer, pid_t inner)
{
	const pid_t *leader = table_find(&layer->outer_tids, &layer->pid, sizeof layer->pid);
	if (leader && *leader == layer->pid)
		return inner; /* the namespace is sprof's own */
	if (!table_find(&layer->outer_tids, &inner, sizeof inner))
		list_outer_tids(layer);
	const pid_t *outer = table_find(&layer->outer_tids, &inner, sizeof inner);
	return outer ? *outer : 0;
}

enum python_gil python_layer_gil(struct python_layer *layer, pid_t *holder)
{
	*holder = 0;
	if (!layer->reader)
		return PYTHON_GIL_UNKNOWN;
	struct gil_watch *gil = &layer->gil;
	gil_watch_update(gil, &layer->probe.found.runtime, &layer->memory.memory);
	if (gil->disabled)
		return PYTHON_GIL_NONE;
	if (gil->undecided)
		return PYTHON_GIL_UNKNOWN;
	if (gil->holders.count > 0)
		*holder = outer_tid(layer,
				    gil->holders.items[layer->gil_turn++ % gil->holders.count]);
	return PYTHON_GIL_PRESENT;
}

const char *python_layer_thread_name(struct python_layer *layer, pid_t tid)
{
	if (!layer->reader)
		return NULL;
	layer->memory.tid = tid;
	free(layer->thread_name);
	layer->thread_name = python_reader_thread_name(layer->reader, tid);
	return layer->thread_name;
}
