#include "runtime/v8/functions.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/text.h"

enum {
	SHARED_DATA = 8,
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,
	SCRIPT_TYPE = 48,
	SCRIPT_TYPE_WASM = 3,
	/* In the flags of a SharedFunctionInfo. A CommonJS module is wrapped in a function. */
	SYNTAX_SHIFT = 7,
	SYNTAX_MASK = 7,
	SYNTAX_WRAPPED = 4,
};

/* Slots of a ScopeInfo. */
enum {
	SCOPE_LOCAL_COUNT = 2,
	SCOPE_EARLY_START = 3,	 /* where the variables do not begin there */
	MOST_INLINED_NAMES = 74, /* of variables; more are in a table, which takes one slot */
	MOST_LOCALS = 1 << 24,
	/* These count from the end of the variables. */
	SCOPE_NAME = 0,
	SCOPE_INFERRED_NAME = 2,
	SCOPE_LATE_START = 3,
};

static struct v8_object script_of(struct v8_reader *reader, struct v8_object shared)
{
	struct v8_object script = v8_field(&reader->heap, shared, reader->layout->shared.script);
	return script.type == reader->layout->type.debug_info
		       ? v8_field(&reader->heap, script, DEBUG_INFO_SCRIPT)
		       : script;
}

/* Its place among the functions of its script; 0 for top-level code. */
static uint32_t literal_id(struct v8_reader *reader, struct v8_object shared)
{
	return v8_uint32(&reader->heap, shared.address + reader->layout->shared.flags + 4);
}

/* It outlasts a move, and differs from that of whatever takes the address later. */
static uint64_t identity_of(struct v8_reader *reader, struct v8_object shared)
{
	int script_id = v8_script_id(reader, script_of(reader, shared));
	if (script_id >= 0)
		return UINT64_C(1) << 63 | (uint64_t)script_id << 32 | literal_id(reader, shared);
	return v8_field_word(&reader->heap, shared, reader->layout->shared.name_or_scope_info);
}

static int slot_offset(int index)
{
	return 8 + 8 * index;
}

/* Sets its start and end. Returns the index of the slot after the variables, or 0. */
static int read_scope(struct v8_reader *reader, struct v8_object scope,
		      struct v8_function *function)
{
	struct v8_heap *heap = &reader->heap;
	int locals = v8_small_integer(v8_field_word(heap, scope, slot_offset(SCOPE_LOCAL_COUNT)));
	if (scope.type != reader->layout->type.scope_info || locals < 0 || locals > MOST_LOCALS)
		return 0;
	int first = reader->layout->scope_first_variable;
	int rest = first + (locals > MOST_INLINED_NAMES ? 1 : locals) + locals;
	int start = first > SCOPE_EARLY_START ? SCOPE_EARLY_START : rest + SCOPE_LATE_START;
	function->start = v8_small_integer(v8_field_word(heap, scope, slot_offset(start)));
	function->end = v8_small_integer(v8_field_word(heap, scope, slot_offset(start + 1)));
	return function->start >= 0 && function->end >= function->start ? rest : 0;
}

static const char *name_in_scope(struct v8_reader *reader, const struct v8_function *function,
				 struct v8_object scope, int rest)
{
	struct v8_heap *heap = &reader->heap;
	AUTO_FREE char *name =
		v8_name_read(heap, v8_field(heap, scope, slot_offset(rest + SCOPE_NAME)));
	if (!name) {
		name = v8_name_read(heap,
				    v8_field(heap, scope, slot_offset(rest + SCOPE_INFERRED_NAME)));
		return name ? v8_reader_keep(reader, name) : "<anonymous>";
	}
	/* A constructor has the name of its class. */
	const char *class_name = v8_script_class(function->script, function->start);
	if (!class_name || strcmp(class_name, name) == 0)
		return v8_reader_keep(reader, name);
	AUTO_FREE char *qualified = xasprintf("%s.%s", class_name, name);
	return v8_reader_keep(reader, qualified);
}

static bool describe(struct v8_reader *reader, struct v8_object shared,
		     struct v8_function *function)
{
	struct v8_heap *heap = &reader->heap;
	struct v8_object scope = v8_field(heap, shared, reader->layout->shared.name_or_scope_info);
	struct v8_object script = script_of(reader, shared);
	if (script.type != reader->layout->type.script) {
		AUTO_FREE char *name = v8_name_read(heap, scope);
		function->name = name ? v8_reader_keep(reader, name) : "";
		return script.address && scope.type != reader->layout->type.scope_info;
	}
	if (v8_small_integer(v8_field_word(heap, script, SCRIPT_TYPE)) == SCRIPT_TYPE_WASM) {
		function->name = ""; /* only the way into WebAssembly has a closure */
		return true;
	}
	function->script = v8_script_of(reader, script);
	if (!function->script)
		return false;
	if (literal_id(reader, shared) == 0) {
		function->name = "<main>";
		function->end = INT32_MAX;
		return true;
	}
	int rest = read_scope(reader, scope, function);
	if (rest == 0)
		return false;
	uint32_t flags = v8_uint32(heap, shared.address + reader->layout->shared.flags);
	bool is_module = (flags >> SYNTAX_SHIFT & SYNTAX_MASK) == SYNTAX_WRAPPED;
	function->name = is_module ? "<main>" : name_in_scope(reader, function, scope, rest);
	return true;
}

struct v8_function *v8_function_of_shared(struct v8_reader *reader, struct v8_object shared)
{
	if (shared.type != reader->layout->type.shared)
		return NULL;
	struct v8_function found = {.shared = shared.address,
				    .identity = identity_of(reader, shared)};
	struct v8_function *function = map_get(&reader->functions, shared.address);
	if (v8_is_same_function(function, &found))
		return function;
	if (!describe(reader, shared, &found))
		return NULL;
	function = v8_reader_allocate(reader, sizeof *function);
	*function = found;
	function->number = (uint32_t)reader->records.count;
	function->entry.function = function->nowhere.function = function;
	function->entry.line = v8_function_line(function, function->start);
	map_put(&reader->functions, shared.address, function);
	return function;
}

struct v8_function *v8_function_of_closure(struct v8_reader *reader, uint64_t closure)
{
	const struct v8_layout *layout = reader->layout;
	struct v8_object object = v8_object_at(&reader->heap, closure);
	if (object.type < layout->type.function || object.type > layout->type.last_function)
		return NULL;
	return v8_function_of_shared(reader,
				     v8_field(&reader->heap, object, layout->function_shared));
}

static uint64_t unchecked_field(struct v8_reader *reader, uint64_t pointer, int offset)
{
	return v8_is_pointer(pointer) ? v8_word(&reader->heap, pointer - 1 + offset) : 0;
}

void v8_want_shared(struct v8_reader *reader, uint64_t closure)
{
	v8_heap_want(&reader->heap, unchecked_field(reader, closure, 0));
	v8_heap_want(&reader->heap,
		     unchecked_field(reader, closure, reader->layout->function_shared));
}

void v8_want_shared_parts(struct v8_reader *reader, uint64_t closure)
{
	uint64_t shared = unchecked_field(reader, closure, reader->layout->function_shared);
	v8_heap_want(&reader->heap, unchecked_field(reader, shared, reader->layout->shared.script));
	v8_heap_want(&reader->heap, unchecked_field(reader, shared, SHARED_DATA));
}

struct v8_object v8_bytecode_in(struct v8_reader *reader, struct v8_object holder)
{
	const struct v8_layout *layout = reader->layout;
	if (holder.type == layout->type.code)
		holder = v8_field(&reader->heap, holder, layout->code.data);
	if (holder.type == layout->type.interpreter_data)
		holder = v8_field(&reader->heap, holder, INTERPRETER_DATA_BYTECODE);
	return holder.type == layout->type.bytecode ? holder : (struct v8_object){0, V8_NO_OBJECT};
}

uint64_t v8_function_bytecode(struct v8_reader *reader, const struct v8_function *function)
{
	struct v8_heap *heap = &reader->heap;
	struct v8_object data = v8_object_at(heap, v8_word(heap, function->shared + SHARED_DATA));
	uint64_t address = v8_bytecode_in(reader, data).address;
	return address ? address + 1 : 0;
}

bool v8_function_runs(struct v8_reader *reader, struct v8_function *function, uint64_t bytecode)
{
	uint64_t own = v8_function_bytecode(reader, function);
	if (!own || (own != bytecode && own != v8_object_at(&reader->heap, bytecode).address + 1))
		return false;
	map_put(&reader->functions_by_bytecode, own, function);
	return true;
}

struct v8_function *v8_function_of_bytecode(struct v8_reader *reader, uint64_t bytecode)
{
	struct v8_function *function = map_get(&reader->functions_by_bytecode, bytecode);
	if (function)
		function = v8_function_of_shared(reader,
						 v8_object_at(&reader->heap, function->shared + 1));
	return function && v8_function_runs(reader, function, bytecode) ? function : NULL;
}

int v8_function_line(const struct v8_function *function, int position)
{
	return function->script && position >= 0 ? v8_script_line(function->script, position) : 0;
}

/* Bytecode that is flushed comes back the same, so its offsets keep their meaning. */
struct v8_place *v8_place_in_bytecode(struct v8_reader *reader, struct v8_function *function,
				      uint64_t bytecode, int offset)
{
	struct v8_heap *heap = &reader->heap;
	uint64_t key = (uint64_t)function->number << 32 | (uint32_t)offset;
	struct v8_place *place = map_get(&reader->places, key);
	if (place)
		return place;
	struct v8_object array = v8_object_at(heap, bytecode);
	if (offset < 0 || offset >= v8_length(heap, array))
		return &function->nowhere;
	struct bytes table =
		v8_read_table(reader, v8_field(heap, array, reader->layout->bytecode.positions));
	int line = v8_function_line(function, v8_position_at(reader->layout, table, offset).offset);
	if (line == 0)
		return &function->nowhere;
	place = v8_reader_allocate(reader, sizeof *place);
	*place = (struct v8_place){.function = function, .line = line};
	map_put(&reader->places, key, place);
	return place;
}
