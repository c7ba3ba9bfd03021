#include "runtime/hotspot/blobs.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "target/kernel.h"

enum {
	MOST_HEAPS = 16,
	MOST_SEGMENT_SHIFT = 16,
	MOST_BLOB_BYTES = 4 << 20,
	MOST_FRAME_WORDS = 1 << 17,
	FREE_SEGMENT = 0xff,
	MAP_WINDOW = 512,
};

static const struct {
	const char *name;
	enum hotspot_blob_kind kind;
} kinds[] = {
	{"nmethod", BLOB_COMPILED},
	{"native nmethod", BLOB_NATIVE_WRAPPER},
	{"Interpreter", BLOB_INTERPRETER},
	{"vtable chunks", BLOB_DISPATCHER},
	{"InlineCacheBuffer", BLOB_DISPATCHER},
	{"I2C/C2I adapters", BLOB_ADAPTER},
	{"MethodHandles adapters", BLOB_ADAPTER},
	{"DeoptimizationBlob", BLOB_DEOPTIMIZER},
	{"UncommonTrapBlob", BLOB_DEOPTIMIZER},
	{"StubRoutines (continuation stubs)", BLOB_CONTINUATION_STUBS},
	{"StubRoutines (continuationstubs)", BLOB_CONTINUATION_STUBS},
};

/* A block of a code heap, and the start of the blob in it. */
struct hotspot_header {
	uint64_t address; /* of the blob */
	struct bytes block, blob;
	uint8_t bytes[HOTSPOT_MOST_HEADER_BYTES];
};

bool hotspot_blobs_init(struct hotspot_blobs *blobs, const struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	*blobs = (struct hotspot_blobs){.vm = vm};
	uint64_t array = hotspot_read(vm, 0, layout->global.code_heaps);
	uint64_t count = hotspot_read(vm, array, layout->growable_array.length);
	uint64_t items = hotspot_read(vm, array, layout->growable_array.items);
	for (uint64_t i = 0; i < count && count <= MOST_HEAPS; i++) {
		uint64_t address = hotspot_read_word(vm, items + i * sizeof address);
		uint64_t memory = address + layout->code_heap.memory.offset;
		struct hotspot_code_heap heap = {
			hotspot_read(vm, memory, layout->code_heap.start),
			hotspot_read(vm, memory, layout->code_heap.end),
			hotspot_read(vm, address + layout->code_heap.segment_map.offset,
				     layout->code_heap.start),
			(unsigned)hotspot_read(vm, address, layout->code_heap.segment_shift)};
		if (heap.start >= heap.end || heap.segment_shift > MOST_SEGMENT_SHIFT)
			return false;
		array_push(&blobs->heaps, heap);
	}
	return blobs->heaps.count > 0;
}

static void destroy(struct hotspot_blob *blob)
{
	image_release(blob->code);
	free(blob->debug_information);
	free(blob);
}

void hotspot_blobs_clear(struct hotspot_blobs *blobs)
{
	array_for_each (blob, &blobs->all)
		destroy(*blob);
	array_deinit(&blobs->all);
	array_deinit(&blobs->unchecked);
	map_deinit(&blobs->by_address);
	blobs->bytes = 0;
}

void hotspot_blobs_deinit(struct hotspot_blobs *blobs)
{
	hotspot_blobs_clear(blobs);
	array_deinit(&blobs->heaps);
	array_deinit(&blobs->ranges);
	array_deinit(&blobs->headers);
}

/* Each byte of the map says how many segments to step back towards the start of the block. */
static uint64_t find_block(const struct hotspot_blobs *blobs, uint64_t pc)
{
	const struct hotspot_code_heap *heap = hotspot_heap_of(blobs, pc);
	if (!heap)
		return 0;
	uint8_t window[MAP_WINDOW];
	uint64_t last = (pc - heap->start) >> heap->segment_shift, first = last + 1;
	for (uint64_t segment = last; (last - segment) << heap->segment_shift < MOST_BLOB_BYTES;) {
		if (segment < first) {
			first = segment - MIN(segment, sizeof window - 1);
			if (!memory_read(blobs->vm->memory, heap->segment_map + first, window,
					 segment - first + 1))
				return 0;
		}
		uint8_t step = window[segment - first];
		if (step == 0)
			return heap->start + (segment << heap->segment_shift);
		if (step == FREE_SEGMENT || step > segment)
			return 0;
		segment -= step;
	}
	return 0;
}

static bool read_header(const struct hotspot_blobs *blobs, uint64_t pc,
			struct hotspot_header *header)
{
	const struct hotspot_vm *vm = blobs->vm;
	uint64_t block = find_block(blobs, pc);
	if (!block)
		return false;
	header->address = block + vm->layout.size.block.offset;
	header->block =
		(struct bytes){header->bytes, memory_read_some(vm->memory, block, header->bytes,
							       sizeof header->bytes)};
	header->blob = bytes_from(header->block, vm->layout.size.block.offset);
	return hotspot_get(header->block, vm->layout.block.is_used);
}

static const char *name_of(const struct hotspot_vm *vm, struct bytes blob)
{
	return hotspot_literal(vm->runtime, hotspot_get(blob, vm->layout.blob.name));
}

static enum hotspot_blob_kind kind_of(const struct hotspot_vm *vm, struct bytes blob)
{
	const char *name = name_of(vm, blob);
	enum hotspot_blob_kind kind = BLOB_STUB;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (strcmp(name, kinds[i].name) == 0)
			kind = kinds[i].kind;
	/* The intrinsics of method handles pass for native methods. */
	return kind == BLOB_NATIVE_WRAPPER && !hotspot_get(blob, vm->layout.blob.frame_size)
		       ? BLOB_DISPATCHER
		       : kind;
}

static bool is_nmethod(enum hotspot_blob_kind kind)
{
	return kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
}

/* No two compilations have the same id. */
static uint64_t identity_of(const struct hotspot_layout *layout, struct bytes block,
			    enum hotspot_blob_kind kind)
{
	struct bytes blob = bytes_from(block, layout->size.block.offset);
	uint64_t words[] = {hotspot_get(block, layout->block.is_used),
			    hotspot_get(blob, layout->blob.name),
			    hotspot_get(blob, layout->blob.size),
			    is_nmethod(kind) ? hotspot_get(blob, layout->nmethod.compile_id) : 0};
	return hash_bytes(words, sizeof words);
}

/* A pointer up to 22, and from then on an offset. */
static uint64_t address_in(const struct hotspot_header *header, struct hotspot_field field)
{
	uint64_t value = hotspot_get(header->blob, field);
	return field.size == sizeof value ? value : header->address + value;
}

static struct memory_range between(uint64_t start, uint64_t end)
{
	return (struct memory_range){start, NULL, end - start};
}

enum { PC_DESCS, SCOPES, METADATA, PART_COUNT };

static void locate_debug_information(const struct hotspot_layout *layout,
				     const struct hotspot_header *header,
				     struct memory_range parts[PART_COUNT])
{
	struct bytes blob = header->blob;
	if (!layout->nmethod.immutable_data.size) {
		uint64_t scopes = address_in(header, layout->nmethod.scopes);
		uint64_t pc_descs = address_in(header, layout->nmethod.pc_descs);
		parts[METADATA] = between(address_in(header, layout->nmethod.metadata), scopes);
		parts[SCOPES] = between(scopes, pc_descs);
		parts[PC_DESCS] =
			between(pc_descs, address_in(header, layout->nmethod.dependencies));
		return;
	}
	uint64_t data = hotspot_get(blob, layout->nmethod.immutable_data);
	uint64_t scopes = data + hotspot_get(blob, layout->nmethod.scopes);
	parts[PC_DESCS] = between(data + hotspot_get(blob, layout->nmethod.pc_descs), scopes);
	parts[SCOPES] = between(scopes, data + hotspot_get(blob, layout->nmethod.immutable_size));
	data = hotspot_get(blob, layout->blob.mutable_data);
	parts[METADATA] = layout->blob.mutable_data.size
				  ? between(data + hotspot_get(blob, layout->blob.relocation_size),
					    data + hotspot_get(blob, layout->blob.mutable_size))
				  : between(address_in(header, layout->blob.data_offset) +
						    hotspot_get(blob, layout->nmethod.metadata),
					    address_in(header, layout->blob.size));
}

static bool copy_debug_information(struct hotspot_blobs *blobs, const struct hotspot_header *header,
				   struct hotspot_blob *blob)
{
	const struct memory *memory = blobs->vm->memory;
	struct memory_range parts[PART_COUNT];
	struct bytes *copies[PART_COUNT] = {&blob->pc_descs, &blob->scopes, &blob->metadata};
	locate_debug_information(&blobs->vm->layout, header, parts);
	size_t total = 0;
	for (size_t i = 0; i < PART_COUNT; total += parts[i++].size)
		if (parts[i].size > MOST_BLOB_BYTES)
			return false;
	uint8_t *next = blob->debug_information = xcalloc(total + 1, 1);
	for (size_t i = 0; i < PART_COUNT; next += parts[i++].size) {
		parts[i].buffer = next;
		*copies[i] = (struct bytes){next, parts[i].size};
	}
	blobs->bytes += total;
	return memory->read(memory, parts, PART_COUNT) == total;
}

static bool copy_code(struct hotspot_blobs *blobs, struct hotspot_blob *blob)
{
	size_t size = blob->code_end - blob->code_start;
	AUTO_FREE uint8_t *code = xcalloc(size, 1);
	if (!memory_read(blobs->vm->memory, blob->code_start, code, size))
		return false;
	blob->code = image_from_code(code, size, blob->code_start);
	blobs->bytes += size;
	return true;
}

static bool read_blob(struct hotspot_blobs *blobs, const struct hotspot_header *header,
		      struct hotspot_blob *blob)
{
	const struct hotspot_layout *layout = &blobs->vm->layout;
	bool has_pointers = layout->blob.code_begin.size;
	uint64_t frame_words = hotspot_get(header->blob, layout->blob.frame_size);
	blob->address = header->address;
	blob->code_start = address_in(header, has_pointers ? layout->blob.code_begin
							   : layout->blob.code_offset);
	blob->code_end =
		address_in(header, has_pointers ? layout->blob.code_end : layout->blob.data_offset);
	blob->frame_bytes = frame_words > MOST_FRAME_WORDS ? 0 : frame_words * sizeof(uint64_t);
	if (blob->code_start < blob->address || blob->code_end <= blob->code_start ||
	    blob->code_end - blob->address > MOST_BLOB_BYTES)
		return false;
	if (!is_nmethod(blob->kind))
		return blob->kind != BLOB_INTERPRETER || copy_code(blobs, blob);

	blob->method = hotspot_get(header->blob, layout->nmethod.method);
	if (!blob->method || blob->frame_bytes == 0)
		return false;
	blob->frame_complete =
		blob->code_start + hotspot_get(header->blob, layout->blob.frame_complete);
	blob->stubs_start = address_in(header, layout->nmethod.stubs);
	if (blob->kind == BLOB_NATIVE_WRAPPER)
		return copy_code(blobs, blob);
	blob->deopt_handlers[0] = address_in(header, layout->nmethod.deopt_handler);
	blob->deopt_handlers[1] = address_in(header, layout->nmethod.deopt_mh_handler);
	blob->original_pc_offset = (uint32_t)hotspot_get(header->blob, layout->nmethod.original_pc);
	return copy_code(blobs, blob) && copy_debug_information(blobs, header, blob);
}

static void forget(struct hotspot_blobs *blobs, struct hotspot_blob *blob)
{
	if (!blob->is_gone)
		map_remove(&blobs->by_address, blob->address);
	blob->is_gone = true;
}

struct hotspot_blob *hotspot_blobs_find(struct hotspot_blobs *blobs, uint64_t pc)
{
	int64_t now = kernel_now();
	struct hotspot_header header;
	if (!read_header(blobs, pc, &header))
		return NULL;
	enum hotspot_blob_kind kind = kind_of(blobs->vm, header.blob);
	uint64_t identity = identity_of(&blobs->vm->layout, header.block, kind);
	struct hotspot_blob *blob = map_get(&blobs->by_address, header.address);
	if (blob && blob->identity != identity)
		forget(blobs, TAKE(blob));
	if (!blob) {
		blob = xcalloc(1, sizeof *blob);
		*blob = (struct hotspot_blob){.kind = kind, .identity = identity};
		if (!read_blob(blobs, &header, blob)) {
			destroy(blob);
			return NULL;
		}
		blob->read_nsec = kernel_now();
		map_put(&blobs->by_address, blob->address, blob);
		array_push(&blobs->all, blob);
		blobs->bytes += sizeof *blob;
	}
	blob->checked_nsec = now;
	return pc >= blob->code_start && pc <= blob->code_end ? blob : NULL;
}

bool hotspot_blobs_is_slow_path(const struct hotspot_blobs *blobs, uint64_t pc)
{
	struct hotspot_header header;
	if (!read_header(blobs, pc, &header))
		return false;
	enum hotspot_blob_kind kind = kind_of(blobs->vm, header.blob);
	return kind == BLOB_DEOPTIMIZER ||
	       (kind == BLOB_STUB && !strstr(name_of(blobs->vm, header.blob), "resolve"));
}

void hotspot_blobs_use(struct hotspot_blobs *blobs, struct hotspot_blob *blob, int64_t time_nsec)
{
	if (blob->awaits_check || blob->checked_nsec >= time_nsec || blob->kind == BLOB_INTERPRETER)
		return;
	blob->awaits_check = true;
	array_push(&blobs->unchecked, blob);
}

bool hotspot_blobs_check(struct hotspot_blobs *blobs)
{
	const struct hotspot_vm *vm = blobs->vm;
	size_t count = blobs->unchecked.count, before = vm->layout.size.block.offset;
	size_t size = before + vm->layout.nmethod.compile_id.offset + sizeof(uint64_t);
	if (count == 0)
		return true;
	array_reserve(&blobs->headers, count * size);
	array_reserve(&blobs->ranges, count);
	for (size_t i = 0; i < count; i++)
		blobs->ranges.items[i] =
			(struct memory_range){blobs->unchecked.items[i]->address - before,
					      blobs->headers.items + i * size, size};
	int64_t now = kernel_now();
	/* A code heap never shrinks, so only the end of the process makes it unreadable. */
	size_t read = vm->memory->read(vm->memory, blobs->ranges.items, count) / size;
	bool are_all_there = true;
	for (size_t i = 0; i < count; i++) {
		struct hotspot_blob *blob = blobs->unchecked.items[i];
		struct bytes block = {blobs->ranges.items[i].buffer, size};
		if (i < read && identity_of(&vm->layout, block, blob->kind) != blob->identity)
			forget(blobs, blob);
		are_all_there &= !blob->is_gone;
		blob->awaits_check = false;
		blob->checked_nsec = now;
	}
	blobs->unchecked.count = 0;
	return are_all_there;
}
