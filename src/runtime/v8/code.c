#include "runtime/v8/code.h"

#include "runtime/v8/edges.h"
#include "runtime/v8/optimized.h"
#include "runtime/v8/positions.h"

enum {
	CODE_ALIGNMENT = 32,
	SEARCH_BYTES = 4096, /* no page is smaller */
	MOST_CODE_BYTES = 2 << 20,
	STREAM_CODE = 8,
	KIND_MASK = 15,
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

static enum v8_tier tier_of(const struct v8_layout *layout, int kind)
{
	if (kind >= layout->code_kind.baseline)
		return kind == layout->code_kind.baseline ? V8_BASELINE : V8_OPTIMIZED;
	return kind == layout->code_kind.regexp ? V8_REGEXP : V8_STUB;
}

/* Without its id, optimized code could not be told from a successor, so it is not kept. */
static struct v8_code *code_at(struct v8_reader *reader, struct v8_code_address where,
			       uint64_t closure)
{
	struct v8_code_header header;
	uint64_t start = find_start(reader, where.address, where.mapping_start, &header);
	if (!start)
		return NULL;
	struct v8_code *code = map_get(&reader->codes, start);
	if (!code || memcmp(&header, &code->header, sizeof header) != 0) {
		code = v8_reader_allocate(reader, sizeof *code);
		*code = (struct v8_code){.start = start,
					 .header = header,
					 .tier = tier_of(reader->layout, header.kind)};
		if (header.optimization_id >= 0)
			map_put(&reader->codes, start, code);
	}
	if (code->tier == V8_OPTIMIZED && !code->function)
		code->function = v8_optimized_function(reader, code, closure);
	return code;
}

static struct v8_site *add_site(struct v8_reader *reader, struct v8_code *code,
				struct v8_code_address where)
{
	struct v8_place places[V8_MOST_INLINED];
	size_t count = code->function ? v8_optimized_places(reader, code, where, places) : 0;
	struct v8_site *site = v8_reader_allocate(reader, sizeof *site + count * sizeof *places);
	*site = (struct v8_site){.code = code, .place_count = count};
	memcpy(site->places, places, count * sizeof *places);
	site->is_at_edge = code->tier == V8_OPTIMIZED && !where.is_call &&
			   v8_is_at_edge(reader->heap.memory, code->start, where.address);
	if (code->tier == V8_BASELINE) {
		struct v8_object bytecode =
			v8_bytecode_in(reader, v8_object_at(&reader->heap, code->header.data + 1));
		site->bytecode_offset = v8_baseline_bytecode_offset(
			reader->library, v8_code_table(reader, code),
			v8_read_bytecode(reader, bytecode), where.address - code->start);
	}
	/* What could not be read may only have been on the move. */
	if (code->tier == V8_OPTIMIZED ? count > 0 && code->header.optimization_id >= 0
				       : site->bytecode_offset != V8_NOWHERE)
		map_put(&reader->sites, where.address, site);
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

struct v8_site *v8_site_at(struct v8_reader *reader, struct v8_code_address where, uint64_t closure)
{
	struct v8_site *site = map_get(&reader->sites, where.address);
	if (site && is_intact(reader, site->code))
		return site;
	struct v8_code *code = code_at(reader, where, closure);
	return code ? add_site(reader, code, where) : NULL;
}
