#include "runtime/v8/optimized.h"

#include "runtime/v8/exits.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translations.h"

enum { WRAPPER_SHARED = 8, TRANSLATIONS = 0, MOST_SAFEPOINT_BYTES = 32 << 10 };

/* The data goes on like this after the inlinings, and ends with some slots for each exit. */
enum { EXITS_START = 1, FIRST_EXIT = 4, EXIT_SLOTS = 3, EXIT_TRANSLATION = 1 };

struct v8_inlining {
	uint64_t call;	 /* its packed position */
	int32_t literal; /* the index of the function, or -1 for the code's own */
	int32_t unused;
};

static uint64_t data_word(struct v8_reader *reader, const struct v8_code *code, int index)
{
	return v8_element(&reader->heap, v8_object_at(&reader->heap, code->header.data + 1), index);
}

static struct v8_object data_object(struct v8_reader *reader, const struct v8_code *code, int index)
{
	return v8_object_at(&reader->heap, data_word(reader, code, index));
}

static int exit_integer(struct v8_reader *reader, const struct v8_code *code, int index)
{
	return v8_small_integer(
		data_word(reader, code, reader->layout->deoptimization.inlinings + index));
}

static struct v8_function *literal_function(struct v8_reader *reader, const struct v8_code *code,
					    int index)
{
	struct v8_object literals =
		data_object(reader, code, reader->layout->deoptimization.literals);
	uint64_t shared = v8_element(&reader->heap, literals, index);
	return v8_function_of_shared(reader, v8_object_at(&reader->heap, shared));
}

/* Code that was given up since it ran has lost its data, but still starts in its function. */
struct v8_function *v8_optimized_function(struct v8_reader *reader, const struct v8_code *code,
					  uint64_t closure)
{
	if (code->header.optimization_id < 0) {
		struct v8_function *function = v8_function_of_closure(reader, closure);
		struct v8_position first =
			v8_position_at(reader->layout, v8_code_table(reader, code), 0);
		bool is_inside = function && first.inlining == V8_NOWHERE &&
				 first.offset >= function->start && first.offset <= function->end;
		return is_inside ? function : NULL;
	}
	struct v8_object shared = data_object(reader, code, reader->layout->deoptimization.shared);
	if (shared.type != reader->layout->type.shared)
		shared = v8_field(&reader->heap, shared, WRAPPER_SHARED);
	return v8_function_of_shared(reader, shared);
}

static struct v8_place place_at(const struct v8_function *function, int position)
{
	return (struct v8_place){.function = function,
				 .line = v8_function_line(function, position)};
}

static size_t places_at_position(struct v8_reader *reader, const struct v8_code *code,
				 struct v8_position position, struct v8_place *places)
{
	struct bytes inlinings = {0};
	if (position.inlining != V8_NOWHERE)
		inlinings = v8_read_table(
			reader,
			data_object(reader, code, reader->layout->deoptimization.inlinings));
	size_t count = 0;
	for (; position.inlining != V8_NOWHERE; count++) {
		size_t at = position.inlining * sizeof(struct v8_inlining);
		struct v8_inlining inlining = BYTES_GET(struct v8_inlining, inlinings, at);
		const struct v8_function *function =
			inlining.literal == -1 ? code->function
					       : literal_function(reader, code, inlining.literal);
		if (count + 1 == V8_MOST_INLINED || at >= inlinings.size || !function)
			return 0;
		places[count] = place_at(function, position.offset);
		position = v8_position_unpack(inlining.call);
	}
	places[count] = place_at(code->function, position.offset);
	return count + 1;
}

static size_t places_at_exit(struct v8_reader *reader, const struct v8_code *code, int exit,
			     struct v8_place *places)
{
	if (exit < 0) {
		*places =
			place_at(code->function,
				 exit == V8_EXIT_BY_RETURN ? code->function->end - 1 : V8_NOWHERE);
		return 1;
	}
	struct v8_translated_frame frames[V8_MOST_INLINED];
	int offset = exit_integer(reader, code, FIRST_EXIT + exit * EXIT_SLOTS + EXIT_TRANSLATION);
	size_t count = v8_translate(reader->layout->operand_counts,
				    v8_read_table(reader, data_object(reader, code, TRANSLATIONS)),
				    offset, frames, V8_MOST_INLINED);
	for (size_t i = 0; i < count; i++) {
		struct v8_function *function = literal_function(reader, code, frames[i].literal);
		if (!function || (i == 0 && !v8_is_same_function(function, code->function)))
			return 0;
		places[count - 1 - i] = *v8_place_in_bytecode(
			reader, function, v8_function_bytecode(reader, function),
			MAX(frames[i].bytecode_offset, 0));
	}
	return count;
}

static struct v8_exits read_exits(struct v8_reader *reader, const struct v8_code *code, int start)
{
	size_t size = code->header.size;
	struct bytes all =
		v8_read_memory(reader, code->start, size + MIN(size, MOST_SAFEPOINT_BYTES));
	if (start <= 0 || (size_t)start > size || all.size < size)
		return (struct v8_exits){0};
	return (struct v8_exits){bytes_slice(all, 0, size), bytes_from(all, size), start};
}

/*
 * Maglev's positions are lacking before V8 14, and loose from then on. Its calls go by their exits,
 * as in V8's own backtraces. Without positions, its other code counts as being at the next exit.
 */
size_t v8_optimized_places(struct v8_reader *reader, const struct v8_code *code,
			   struct v8_code_address where, struct v8_place places[V8_MOST_INLINED])
{
	const struct v8_layout *layout = reader->layout;
	uint32_t offset = (uint32_t)(where.address - code->start);
	int exits_start = exit_integer(reader, code, EXITS_START);
	struct bytes table = v8_code_table(reader, code);
	bool is_in_exit = exits_start > 0 && offset + where.is_call >= (uint32_t)exits_start;
	bool is_translated =
		layout->operand_counts && code->header.kind == layout->code_kind.baseline + 1;

	struct v8_exits exits = {0};
	if (is_in_exit || (is_translated && (where.is_call || table.size == 0)))
		exits = read_exits(reader, code, exits_start);
	struct v8_safepoint call = {.exit = V8_NO_EXIT};
	if (where.is_call)
		call = v8_safepoint_at(&exits, offset + 1);
	if (call.exit != V8_NO_EXIT && is_translated)
		return places_at_exit(reader, code, call.exit, places);
	if (call.exit == V8_NO_EXIT && is_in_exit)
		return places_at_exit(reader, code, V8_NO_EXIT, places);
	if (table.size == 0 && exits.start && is_translated)
		return places_at_exit(reader, code, v8_next_exit(&exits, offset + where.is_call),
				      places);
	offset = call.exit == V8_NO_EXIT ? offset : call.return_offset - 1;
	return places_at_position(reader, code, v8_position_at(layout, table, (int)offset), places);
}
