#include "runtime/v8/code.h"

#include "runtime/v8/positions.h"

enum {
	CODE_ALIGNMENT = 32,
	SEARCH_BYTES = 4096, /* no page is smaller */
	MOST_CODE_BYTES = 2 << 20,
	STREAM_CODE = 8,
	WRAPPER_SHARED = 8,
	KIND_MASK = 15,
	MOST_INLINED = 64,
};

/* The deoptimization data goes on like this after the inlinings, with an entry for each exit. */
enum {
	EXITS_START = 1,
	FIRST_EXIT = 4,
	EXIT_SLOTS = 3,
	EXIT_RETURN_OFFSET = 2,
	EXIT_BYTES = 4, /* of machine code */
};

struct v8_inlining {
	uint64_t call;	 /* its packed position */
	int32_t literal; /* the index of the function, or -1 for the code's own */
	int32_t unused;
};

static bool read_header(struct v8_reader *reader, uint64_t start, struct v8_code_header *header)
{
	struct v8_heap *heap = &reader->heap;
	const struct v8_layout *layout = reader->layout;
	uint64_t address = start - layout->stream_header;
	struct v8_object code = v8_object_at(heap, address + 1);
	if (code.type != layout->type.stream)
		return false;
	if (code.type != layout->type.code)
		code = v8_field(heap, code, STREAM_CODE);
	if (code.type != layout->type.code)
		return false;
	struct v8_object data = v8_field(heap, code, layout->code.data);
	*header = (struct v8_code_header){
		.object = code.address,
		.data = data.address,
		.size = v8_uint32(heap, code.address + layout->code.size),
		.kind = (int32_t)(v8_uint32(heap, code.address + layout->code.flags) & KIND_MASK),
	};
	if (header->kind > layout->code_kind.baseline)
		header->optimization_id =
			v8_small_integer(v8_element(heap, data, layout->deoptimization.id));
	return true;
}

static bool is_intact(struct v8_reader *reader, const struct v8_code *code)
{
	struct v8_code_header now;
	return read_header(reader, code->start, &now) &&
	       memcmp(&now, &code->header, sizeof now) == 0;
}

/* Code is aligned, after a header that starts with a map. Returns 0 if there is none. */
static uint64_t find_start(struct v8_reader *reader, uint64_t address, uint64_t lowest,
			   struct v8_code_header *header)
{
	uint64_t words[SEARCH_BYTES / sizeof(uint64_t)], page = 0;
	uint64_t at = address - address % CODE_ALIGNMENT - reader->layout->stream_header;
	for (; at >= lowest && address - at < MOST_CODE_BYTES; at -= CODE_ALIGNMENT) {
		if (page != at - at % SEARCH_BYTES) {
			page = at - at % SEARCH_BYTES;
			if (!memory_read(reader->heap.memory, page, words, sizeof words))
				return 0;
		}
		uint64_t start = at + reader->layout->stream_header;
		if (v8_is_pointer(words[at % SEARCH_BYTES / sizeof *words]) &&
		    read_header(reader, start, header))
			return address - start < header->size ? start : 0;
	}
	return 0;
}

static struct v8_object object_at(struct v8_reader *reader, uint64_t address)
{
	return v8_object_at(&reader->heap, address + 1);
}

static struct v8_object data_element(struct v8_reader *reader, const struct v8_code *code,
				     int index)
{
	struct v8_heap *heap = &reader->heap;
	return v8_object_at(heap, v8_element(heap, object_at(reader, code->header.data), index));
}

static struct v8_function *optimized_function(struct v8_reader *reader, const struct v8_code *code)
{
	struct v8_object shared = data_element(reader, code, reader->layout->deoptimization.shared);
	if (shared.type != reader->layout->type.shared)
		shared = v8_field(&reader->heap, shared, WRAPPER_SHARED);
	return v8_function_of_shared(reader, shared);
}

static struct v8_code *code_at(struct v8_reader *reader, uint64_t address, uint64_t lowest)
{
	const struct v8_layout *layout = reader->layout;
	struct v8_code_header header;
	uint64_t start = find_start(reader, address, lowest, &header);
	if (!start)
		return NULL;
	struct v8_code *code = map_get(&reader->codes, start);
	if (!code || memcmp(&header, &code->header, sizeof header) != 0) {
		code = v8_reader_allocate(reader, sizeof *code);
		*code = (struct v8_code){.start = start, .header = header};
		code->tier = header.kind > layout->code_kind.baseline	 ? V8_OPTIMIZED
			     : header.kind == layout->code_kind.baseline ? V8_BASELINE
			     : header.kind == layout->code_kind.regexp	 ? V8_REGEXP
									 : V8_STUB;
		map_put(&reader->codes, start, code);
	}
	if (code->tier == V8_OPTIMIZED && !code->function)
		code->function = optimized_function(reader, code);
	return code;
}

static struct bytes position_table(struct v8_reader *reader, const struct v8_code *code)
{
	return v8_read_table(reader, v8_field(&reader->heap, object_at(reader, code->header.object),
					      reader->layout->code.positions));
}

static int exit_number(struct v8_reader *reader, const struct v8_code *code, int index)
{
	return v8_small_integer(v8_element(&reader->heap, object_at(reader, code->header.data),
					   reader->layout->deoptimization.inlinings + index));
}

/* When code is given up, calls that it has made are led to return to exits at its end. */
static int offset_before_deoptimization(struct v8_reader *reader, const struct v8_code *code,
					int offset)
{
	int exits = exit_number(reader, code, EXITS_START);
	if (exits <= 0 || offset + 1 < exits)
		return offset;
	int exit = (offset + 1 - exits) / EXIT_BYTES;
	int returns =
		exit_number(reader, code, FIRST_EXIT + exit * EXIT_SLOTS + EXIT_RETURN_OFFSET);
	return returns > 0 && returns < exits ? returns - 1 : V8_NOWHERE;
}

/* Returns how many places it has filled. The last is in the code's own function. */
static size_t find_places(struct v8_reader *reader, const struct v8_code *code, int offset,
			  struct v8_place places[MOST_INLINED])
{
	const struct v8_layout *layout = reader->layout;
	offset = offset_before_deoptimization(reader, code, offset);
	struct v8_position position = {V8_NOWHERE, V8_NOWHERE};
	if (offset != V8_NOWHERE)
		position = v8_position_at(layout, position_table(reader, code), offset);
	struct bytes inlinings = {0};
	if (position.inlining != V8_NOWHERE)
		inlinings = v8_read_table(
			reader, data_element(reader, code, layout->deoptimization.inlinings));

	size_t count = 0;
	for (; position.inlining != V8_NOWHERE; count++) {
		size_t at = position.inlining * sizeof(struct v8_inlining);
		if (count + 1 == MOST_INLINED || at >= inlinings.size)
			return 0;
		struct v8_inlining inlining = BYTES_GET(struct v8_inlining, inlinings, at);
		struct v8_object literals =
			data_element(reader, code, layout->deoptimization.literals);
		uint64_t shared = v8_element(&reader->heap, literals, inlining.literal);
		const struct v8_function *function =
			inlining.literal == -1
				? code->function
				: v8_function_of_shared(reader,
							v8_object_at(&reader->heap, shared));
		if (!function)
			return 0;
		places[count] =
			(struct v8_place){function, v8_function_line(function, position.offset), 0};
		position = v8_position_unpack(inlining.call);
	}
	places[count] = (struct v8_place){code->function,
					  v8_function_line(code->function, position.offset), 0};
	return count + 1;
}

static struct v8_site *add_site(struct v8_reader *reader, struct v8_code *code, uint64_t address)
{
	struct v8_place places[MOST_INLINED];
	int offset = (int)(address - code->start);
	size_t count = code->function ? find_places(reader, code, offset, places) : 0;
	struct v8_site *site = v8_reader_allocate(reader, sizeof *site + count * sizeof *places);
	*site = (struct v8_site){.code = code, .place_count = count};
	memcpy(site->places, places, count * sizeof *places);
	if (code->tier == V8_BASELINE) {
		struct v8_object bytecode =
			v8_bytecode_in(reader, object_at(reader, code->header.data));
		site->bytecode_offset =
			v8_baseline_bytecode_offset(reader->library, position_table(reader, code),
						    v8_read_bytecode(reader, bytecode), offset);
	}
	/* What could not be read may only have been on the move. */
	if (code->tier == V8_OPTIMIZED ? count > 0 : site->bytecode_offset != V8_NOWHERE)
		map_put(&reader->sites, address, site);
	return site;
}

const struct v8_site *v8_want_site(struct v8_reader *reader, uint64_t address)
{
	const struct v8_site *site = map_get(&reader->sites, address);
	if (site) {
		v8_heap_want(&reader->heap, site->code->start - reader->layout->stream_header);
		v8_heap_want(&reader->heap, site->code->header.object);
		v8_heap_want(&reader->heap, site->code->header.data);
	}
	return site;
}

struct v8_site *v8_site_at(struct v8_reader *reader, uint64_t address, uint64_t lowest)
{
	struct v8_site *site = map_get(&reader->sites, address);
	if (site && is_intact(reader, site->code))
		return site;
	struct v8_code *code = code_at(reader, address, lowest);
	return code ? add_site(reader, code, address) : NULL;
}
