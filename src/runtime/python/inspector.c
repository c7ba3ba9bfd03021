#include "runtime/python/inspector.h"

#include "base/hash.h"
#include "runtime/python/dict.h"
#include "target/kernel.h"

enum {
	WORD = sizeof(uint64_t),
	TYPE_NAME_LIMIT = 32,
	PAGE_LIMIT = 256,
	TYPE_LIMIT = 4096,
	SET_SLOT_LIMIT = 4 * ITEM_LIMIT,
	TRUSTED_PERIODS = NSEC_PER_MSEC / CHECK_PERIOD_NSEC, /* between checks of stable code */
	SEARCH_PERIOD = 4096, /* in calls; one module may have come as another went */
};

static const struct {
	const char *name;
	enum object_kind kind;
} known_types[] = {
	{"NoneType", KIND_NONE},
	{"str", KIND_STRING},
	{"int", KIND_INT},
	{"tuple", KIND_TUPLE},
	{"list", KIND_LIST},
	{"set", KIND_SET},
	{"collections.deque", KIND_DEQUE},
	{"cell", KIND_CELL},
	{"function", KIND_FUNCTION},
	{"method", KIND_METHOD},
	{"builtin_function_or_method", KIND_BUILTIN},
	{"functools.partial", KIND_PARTIAL},
	{"frame", KIND_FRAME},
	{"coroutine", KIND_COROUTINE},
	{"generator", KIND_GENERATOR},
	{"async_generator", KIND_GENERATOR},
	{"coroutine_wrapper", KIND_WRAPPER},
	{"async_generator_asend", KIND_WRAPPER},
	{"async_generator_athrow", KIND_WRAPPER},
	{"anext_awaitable", KIND_WRAPPER},
	{"_RunningLoopHolder", KIND_LOOP_HOLDER},
	{"_GatheringFuture", KIND_GATHERING},
	{"_asyncio.Future", KIND_C_FUTURE},
	{"_asyncio.Task", KIND_C_TASK},
	{"greenlet.greenlet", KIND_GREENLET},
};

enum attach_result inspector_init(struct inspector *inspector, struct runtime *runtime,
				  const void *probed)
{
	*inspector = (struct inspector){.runtime = runtime};
	struct python_runtime *detected = &inspector->detected;
	python_runtime_detect(detected, probed, runtime->bias, runtime->memory);
	inspector->layout = task_layout_of(detected->minor);
	if (!detected->supported || !inspector->layout)
		return memory_read(runtime->memory, detected->address, &(char){0}, 1)
			       ? ATTACH_UNSUPPORTED
			       : ATTACH_RETRY;
	inspector->context.reads_locals = runtime->reads_locals;
	inspector->context.live = runtime->memory;
	inspector_go_live(inspector);
	return ATTACH_DONE;
}

bool inspector_has_started(struct runtime *runtime)
{
	const struct inspector *inspector = runtime->state;
	return python_runtime_has_started(&inspector->detected, runtime->memory);
}

void inspector_deinit(struct inspector *inspector)
{
	snapshot_deinit(&inspector->snapshot);
	snapshot_deinit(&inspector->pages);
	array_deinit(&inspector->page_list);
	state_table_deinit(&inspector->states);
	map_deinit(&inspector->kinds);
	code_cache_deinit(&inspector->codes);
	frame_context_deinit(&inspector->context);
}

void inspector_go_live(struct inspector *inspector)
{
	inspector->live =
		(struct python_memory){inspector->runtime->memory, &inspector->detected.layout};
	inspector->target = inspector->live;
}

static void take_snapshot(struct inspector *inspector, prefetch_list *prefetch,
			  const struct memory *source)
{
	frame_context_clear(&inspector->context);
	code_cache_sweep(&inspector->codes, inspector->read++);
	inspector->period = kernel_now() / CHECK_PERIOD_NSEC;
	inspector->loaded_code = false;
	snapshot_take(&inspector->snapshot, prefetch, source);
	inspector->target.memory = &inspector->snapshot.memory;
	inspector->context.target = inspector->target;
}

void inspector_snapshot(struct inspector *inspector, prefetch_list *prefetch)
{
	take_snapshot(inspector, prefetch, inspector->live.memory);
}

void inspector_forget_pages(struct inspector *inspector)
{
	inspector->page_list.count = 0;
}

void inspector_preview(struct inspector *inspector, prefetch_list *prefetch)
{
	if (inspector->page_list.count == 0 || inspector->page_list.count >= PAGE_LIMIT) {
		inspector_forget_pages(inspector);
		snapshot_take(&inspector->pages, &inspector->page_list, inspector->live.memory);
	}
	take_snapshot(inspector, prefetch, &inspector->pages.memory);
}

uint64_t inspector_interpreter(const struct inspector *inspector)
{
	return python_main_interpreter(&inspector->detected, inspector->target.memory);
}

uint64_t inspector_find_module(struct inspector *inspector, uint64_t interpreter,
			       struct import_search *search)
{
	struct python_memory target = inspector->target;
	uint64_t modules =
		python_read_word(target, interpreter, target.layout->at.interpreter.modules);
	uint64_t count = python_dict_size(target, modules);
	if (count == search->module_count && ++search->calls % SEARCH_PERIOD != 0)
		return 0;
	uint64_t module = python_dict_get(target, modules, search->name);
	/* A search also fails if the dict grows meanwhile, but the next one sees a new count. */
	search->module_count = module ? 0 : count;
	return python_module_dict(target, module);
}

const state_list *inspector_threads(struct inspector *inspector)
{
	static const state_list none;
	struct state_table *table = &inspector->states;
	table->leader = table->leader ?: inspector->runtime->inner_id(inspector->runtime->pid);
	state_table_update(table, inspector->detected.address, inspector->target,
			   inspector->live.memory);
	size_t count = table->interpreters.count;
	return count ? &table->interpreters.items[count - 1].states : &none;
}

uint64_t inspector_field(const struct inspector *inspector, uint64_t object, int64_t offset)
{
	return python_read_field(inspector->target, object, offset);
}

/* Types are read live, or their pages would be fetched with the next snapshots for nothing. */
static uint64_t type_field(const struct inspector *inspector, uint64_t type, int64_t offset)
{
	return python_read_field(inspector->live, type, offset);
}

static enum object_kind kind_of_base(const struct inspector *inspector, uint64_t type)
{
	if (type == inspector->python_task_type)
		return KIND_PYTHON_TASK;
	if (type == inspector->python_future_type)
		return KIND_PYTHON_FUTURE;
	char name[TYPE_NAME_LIMIT + 1] = "";
	memory_read_some(inspector->live.memory, type_field(inspector, type, TYPE_NAME_AT), name,
			 TYPE_NAME_LIMIT);
	for (size_t i = 0; i < COUNT_OF(known_types); i++)
		if (!strcmp(name, known_types[i].name))
			return known_types[i].kind;
	return KIND_OTHER;
}

/* A type is the first of its own method resolution order, which tells it from other memory. */
static enum object_kind classify(const struct inspector *inspector, uint64_t type)
{
	uint64_t order = type_field(inspector, type, TYPE_MRO_AT);
	uint64_t count = MIN(type_field(inspector, order, LENGTH_AT), ITEM_LIMIT);
	enum object_kind kind = KIND_OTHER;
	if (count == 0 || type_field(inspector, order, inspector->layout->tuple_items) != type)
		return KIND_INVALID;
	for (int64_t i = 0; i < (int64_t)count && kind == KIND_OTHER; i++) {
		uint64_t base =
			type_field(inspector, order, inspector->layout->tuple_items + i * WORD);
		kind = base ? kind_of_base(inspector, base) : KIND_INVALID;
	}
	return kind;
}

static enum object_kind kind_of_type(struct inspector *inspector, uint64_t type)
{
	enum object_kind kind = (enum object_kind)(uintptr_t)map_get(&inspector->kinds, type);
	if (kind || !type)
		return kind;
	if (inspector->kinds.count >= TYPE_LIMIT)
		inspector_forget_types(inspector);
	kind = classify(inspector, type);
	if (kind)
		map_put(&inspector->kinds, type, (void *)(uintptr_t)kind);
	return kind;
}

enum object_kind inspector_kind(struct inspector *inspector, uint64_t object)
{
	return kind_of_type(inspector, python_type_of(inspector->target, object));
}

void inspector_forget_types(struct inspector *inspector)
{
	map_deinit(&inspector->kinds);
}

char *inspector_text(struct inspector *inspector, uint64_t object)
{
	return inspector_kind(inspector, object) == KIND_STRING
		       ? python_read_string(inspector->target, object)
		       : NULL;
}

static bool read_set(struct inspector *inspector, uint64_t set, struct items *items)
{
	struct set_slot slots[SET_SLOT_LIMIT];
	uint64_t mask = inspector_field(inspector, set, SET_MASK_AT);
	size_t count = MIN(mask, SET_SLOT_LIMIT - 1) + 1;
	if (!memory_read(inspector->target.memory, inspector_field(inspector, set, SET_TABLE_AT),
			 slots, count * sizeof *slots))
		return false;
	for (size_t i = 0; i < count && items->count < ITEM_LIMIT; i++)
		if (set_slot_is_used(slots[i]))
			items->items[items->count++] = slots[i].key;
	items->is_partial = items->count < inspector_field(inspector, set, SET_USED_AT);
	return true;
}

bool inspector_items(struct inspector *inspector, uint64_t collection, struct items *items)
{
	enum object_kind kind = inspector_kind(inspector, collection);
	items->count = 0;
	if (kind != KIND_TUPLE && kind != KIND_LIST)
		return kind == KIND_SET && read_set(inspector, collection, items);
	uint64_t length = inspector_field(inspector, collection, LENGTH_AT);
	uint64_t first = kind == KIND_LIST
				 ? inspector_field(inspector, collection, LIST_ITEMS_AT)
				 : collection + inspector->detected.layout.at.object_size +
					   inspector->layout->tuple_items;
	items->count = MIN(length, ITEM_LIMIT);
	items->is_partial = items->count < length;
	return memory_read(inspector->target.memory, first, items->items, items->count * WORD);
}

uint64_t inspector_tuple_item(struct inspector *inspector, uint64_t tuple, uint64_t index)
{
	if (inspector_kind(inspector, tuple) != KIND_TUPLE ||
	    index >= MIN(inspector_field(inspector, tuple, LENGTH_AT), INT32_MAX))
		return 0;
	return inspector_field(inspector, tuple,
			       inspector->layout->tuple_items + (int64_t)index * WORD);
}

/* Many tasks share stable code, so it is checked apart from each one's snapshot. */
static bool is_unchanged(struct inspector *inspector, struct python_code *code)
{
	if (!code_is_stable(code))
		return code_check(code, inspector->target, inspector->period);
	return inspector->period - code->last_period < TRUSTED_PERIODS ||
	       code_check(code, inspector->live, inspector->period);
}

struct python_code *inspector_code(struct inspector *inspector, uint64_t address)
{
	struct python_code *code = code_cache_find(&inspector->codes, address);
	if (!code || (code->last_read != inspector->read && !is_unchanged(inspector, code))) {
		code = code_cache_load(&inspector->codes, inspector->live, address);
		inspector->loaded_code |= code != NULL;
	}
	if (code)
		code->last_read = inspector->read;
	return code;
}

uint64_t chain_digest(const struct frame_chain *chain, bool with_instructions)
{
	uint64_t digest = 0;
	array_for_each (link, &chain->links)
		digest = hash_mix(hash_mix(hash_mix(digest, link->frame), link->code),
				  with_instructions ? link->instruction : 0);
	return digest | 1;
}

bool inspector_append_frames(struct inspector *inspector, const struct frame_chain *chain,
			     struct frame_list *frames)
{
	frames->truncated = chain->truncated;
	array_for_each (link, &chain->links) {
		struct python_code *code = inspector_code(inspector, link->code);
		if (!code ||
		    python_frame_append(&inspector->context, link, code, frames) == FRAME_OUTSIDE)
			return false;
	}
	return true;
}
