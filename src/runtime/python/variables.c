#include "runtime/python/variables.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/python/object_layout.h"
#include "runtime/python/repr.h"

enum { CO_OPTIMIZED = 1, CO_VARARGS = 4, CO_VARKEYWORDS = 8, KIND_CELL_OR_FREE = 0x40 | 0x80 };

enum { SHOWN_LIMIT = 64, SLOT_LIMIT = 1 << 12 };

/* A place in the frame. */
struct slot {
	uint64_t name;
	bool is_argument;
	bool has_cell;
};

typedef ARRAY(struct slot) slot_list;

struct slot_value {
	size_t slot;
	struct repr_line value;
};

void variable_reader_deinit(struct variable_reader *reader)
{
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->prefetch);
}

static void add_slots(slot_list *slots, struct python_memory target, uint64_t code,
		      int32_t names_at, bool have_cells)
{
	uint64_t names = python_read_word(target, code, names_at);
	uint64_t count = python_read_field(target, names, LENGTH_AT);
	for (uint64_t i = 0; i < count && slots->count < SLOT_LIMIT; i++)
		array_push(slots, (struct slot){python_tuple_item(target, names, i),
						.has_cell = have_cells});
}

/* In 3.10, an argument that a closure uses moves to a cell that has a slot of its own. */
static void add_cell_slots(slot_list *slots, struct python_memory target, uint64_t code)
{
	size_t plain = slots->count;
	add_slots(slots, target, code, target.layout->at.code.cell_names, true);
	for (size_t cell = plain; cell < slots->count; cell++)
		for (size_t i = 0; i < plain && slots->items[i].is_argument; i++)
			slots->items[cell].is_argument |=
				slots->items[cell].name == slots->items[i].name;
	add_slots(slots, target, code, target.layout->at.code.free_names, true);
}

static void mark_cells(slot_list *slots, struct python_memory target, uint64_t code)
{
	struct python_contents contents;
	uint8_t kinds[SLOT_LIMIT];
	uint64_t bytes = python_read_word(target, code, target.layout->at.code.variable_kinds);
	if (!python_locate_bytes(target, bytes, &contents) ||
	    !memory_read(target.memory, contents.address, kinds, slots->count))
		return;
	for (size_t i = 0; i < slots->count; i++)
		slots->items[i].has_cell = kinds[i] & KIND_CELL_OR_FREE;
}

/* The body of a module or a class keeps its variables in a dict, and so has none. */
static void list_slots(slot_list *slots, struct python_memory target, uint64_t code)
{
	const struct python_offsets *at = &target.layout->at;
	int32_t flags = python_read_int(target, code, at->code.flags);
	if (!(flags & CO_OPTIMIZED))
		return;
	int64_t arguments = (int64_t)python_read_int(target, code, at->code.argument_count) +
			    python_read_int(target, code, at->code.keyword_count) +
			    !!(flags & CO_VARARGS) + !!(flags & CO_VARKEYWORDS);
	add_slots(slots, target, code, at->code.variable_names, false);
	for (size_t i = 0; i < slots->count; i++)
		slots->items[i].is_argument = (int64_t)i < arguments;
	(at->code.variable_kinds ? mark_cells : add_cell_slots)(slots, target, code);
}

/* A slot has no cell before the frame is set up, or while a comprehension borrows it. */
static uint64_t read_slot(struct python_memory target, uint64_t frame, const slot_list *slots,
			  size_t index)
{
	uint64_t object = python_frame_variable(target, frame, index);
	if (slots->items[index].has_cell &&
	    python_type_is(target, python_type_of(target, object), "cell"))
		return python_read_field(target, object, CELL_VALUE_AT);
	return object;
}

static void append(char **lines, const char *name, const char *value)
{
	AUTO_FREE char *before = *lines;
	*lines = xasprintf("%s%s = %s\n", before ?: "", name, value);
}

static struct variable_lines left_out(const char *reason)
{
	struct variable_lines lines = {0};
	append(&lines.locals, REPR_ELLIPSIS, reason);
	return lines;
}

static void append_variable(struct variable_lines *lines, struct python_memory target,
			    const struct slot *slot, const char *value)
{
	struct repr_line name = {0};
	append(slot->is_argument ? &lines->arguments : &lines->locals,
	       repr_name(&name, target, slot->name) ? name.text : "<unreadable>", value);
}

static bool is_same_frame(struct python_memory target, const struct chain_link *link)
{
	struct chain_link now;
	return frame_chain_read_link(target, link->frame, &now) && now.code == link->code &&
	       now.instruction == link->instruction;
}

struct variable_lines variables_read(struct variable_reader *reader, struct python_memory live,
				     const struct chain_link *link, bool is_running)
{
	struct python_memory target = {&reader->snapshot.memory, live.layout};
	snapshot_take(&reader->snapshot, &reader->prefetch, live.memory);
	AUTO_ARRAY slot_list slots = {0};
	list_slots(&slots, target, link->code);
	if (slots.count == 0)
		return (struct variable_lines){0};
	if (is_running)
		return left_out("<not read: the thread was running>");

	AUTO_ARRAY ARRAY(struct slot_value) variables = {0};
	size_t bound = 0;
	for (size_t i = 0; i < slots.count; i++) {
		uint64_t object = read_slot(target, link->frame, &slots, i);
		if (!object || bound++ >= SHOWN_LIMIT)
			continue;
		array_push(&variables, (struct slot_value){.slot = i});
		repr_object(&variables.items[variables.count - 1].value, target, object);
	}

	snapshot_take(&reader->snapshot, &reader->prefetch, live.memory);
	if (!is_same_frame(target, link))
		return left_out("<not read: the frame was running>");
	struct variable_lines lines = {0};
	array_for_each (variable, &variables) {
		struct repr_line again = {0};
		repr_object(&again, target, read_slot(target, link->frame, &slots, variable->slot));
		bool is_same = strcmp(again.text, variable->value.text) == 0;
		append_variable(&lines, target, &slots.items[variable->slot],
				is_same ? again.text : "<changed while it was read>");
	}
	if (bound > SHOWN_LIMIT) {
		AUTO_FREE char *count =
			xasprintf("<%s%zu more>", slots.count == SLOT_LIMIT ? "at least " : "",
				  bound - SHOWN_LIMIT);
		append(&lines.locals, REPR_ELLIPSIS, count);
	}
	return lines;
}
