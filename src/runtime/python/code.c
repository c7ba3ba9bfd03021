#include "runtime/python/code.h"

#include "base/alloc.h"

enum {
	STABLE_PERIODS = 50 * NSEC_PER_MSEC / CHECK_PERIOD_NSEC,
	FINGERPRINT_LIMIT = 512,
	LINE_TABLE_LIMIT = 4 << 20,
	SWEEP_MINIMUM = 4096,
	BYTE_LIMIT = 64 << 20,
};

static void code_destroy(struct python_code *code)
{
	array_for_each (fingerprint, &code->fingerprints)
		free(fingerprint->bytes);
	array_deinit(&code->fingerprints);
	array_deinit(&code->line_table);
	array_deinit(&code->positions);
	free(code->name);
	free(code->path);
	free(code);
}

void code_cache_deinit(struct code_cache *cache)
{
	map_for_each (slot, &cache->by_address)
		code_destroy(slot->value);
	map_deinit(&cache->by_address);
	*cache = (struct code_cache){0};
}

void code_cache_sweep(struct code_cache *cache, uint64_t read)
{
	if (cache->bytes > BYTE_LIMIT / 2)
		code_cache_deinit(cache);
	if (cache->by_address.count < MAX(cache->sweep_count, SWEEP_MINIMUM))
		return;
	struct map kept = {0};
	map_for_each (slot, &cache->by_address) {
		struct python_code *code = slot->value;
		if (code->first_period && code->last_read > cache->last_sweep)
			map_put(&kept, slot->key, code);
		else
			code_destroy(code);
	}
	map_deinit(&cache->by_address);
	cache->by_address = kept;
	cache->last_sweep = read;
	cache->sweep_count = 2 * kept.count;
}

struct python_code *code_cache_find(const struct code_cache *cache, uint64_t address)
{
	return map_get(&cache->by_address, address);
}

static bool read_identity(struct python_memory target, uint64_t address,
			  struct code_identity *identity)
{
	const struct python_offsets *at = &target.layout->at;
	uint8_t header[PYTHON_HEADER_LIMIT];
	if (!memory_read(target.memory, address, header, (size_t)at->code.size))
		return false;
	*identity = (struct code_identity){
		.type = word_at(header, at->object_size - (int)sizeof(uint64_t)),
		.name = word_at(header, at->code.name),
		.path = word_at(header, at->code.path),
		.line_table = word_at(header, at->code.line_table),
		.instructions =
			target.layout->frames_are_objects ? 0 : word_at(header, at->object_size),
		.first_line = int_at(header, at->code.first_line),
		.version = at->code.version ? (uint32_t)int_at(header, at->code.version) : 0,
	};
	return true;
}

/* The terminator is included, so that a longer string at the same address does not match. */
static void add_fingerprint(struct python_code *code, struct python_memory target,
			    struct python_contents contents)
{
	if (code->identity.version)
		return;
	size_t size = MIN((contents.length + 1) * contents.unit, FINGERPRINT_LIMIT);
	uint8_t *bytes = xcalloc(size, 1);
	size = memory_read_some(target.memory, contents.address, bytes, size);
	array_push(&code->fingerprints, (struct code_fingerprint){contents.address, size, bytes});
}

static char *load_text(struct python_code *code, struct python_memory target, uint64_t string)
{
	struct python_contents contents;
	char *text = NULL;
	if (python_locate_string(target, string, &contents)) {
		text = python_read_text(target, contents);
		add_fingerprint(code, target, contents);
	}
	return text ? text : xstrdup("<unknown>");
}

static void load_line_table(struct python_code *code, struct python_memory target)
{
	struct python_contents contents;
	if (!python_locate_bytes(target, code->identity.line_table, &contents))
		return;
	size_t size = MIN(contents.length, LINE_TABLE_LIMIT);
	array_reserve(&code->line_table, size);
	code->line_table.count =
		memory_read_some(target.memory, contents.address, code->line_table.items, size);
	add_fingerprint(code, target, contents);
}

struct python_code *code_cache_load(struct code_cache *cache, struct python_memory target,
				    uint64_t address)
{
	struct code_identity identity;
	if (cache->bytes > BYTE_LIMIT || !read_identity(target, address, &identity) ||
	    !identity.type)
		return NULL;
	if (identity.type != cache->code_type && !python_type_is(target, identity.type, "code"))
		return NULL;
	cache->code_type = identity.type;

	struct python_code *previous = code_cache_find(cache, address);
	struct python_code *code = xcalloc(1, sizeof *code);
	struct python_position unknown = {0, 0, NO_COLUMN, NO_COLUMN};
	*code = (struct python_code){
		.address = address,
		.identity = identity,
		.address_reused = previous != NULL,
		.start.position = unknown,
		.unknown.position = unknown,
	};
	code->start.position.line = MAX(identity.first_line, 0);
	code->name = load_text(code, target, identity.name);
	code->path = load_text(code, target, identity.path);
	load_line_table(code, target);
	if (target.layout->at.code.first_traceable)
		code->first_traceable =
			python_read_int(target, address, target.layout->at.code.first_traceable);

	cache->bytes += strlen(code->name) + strlen(code->path) + code->line_table.count;
	map_put(&cache->by_address, address, code);
	if (previous)
		code_destroy(previous);
	return code;
}

bool code_check(struct python_code *code, struct python_memory target, int64_t period)
{
	struct code_identity identity;
	bool same = read_identity(target, code->address, &identity) &&
		    !memcmp(&identity, &code->identity, sizeof identity);
	array_for_each (fingerprint, &code->fingerprints) {
		uint8_t bytes[FINGERPRINT_LIMIT];
		same = same &&
		       memory_read(target.memory, fingerprint->address, bytes, fingerprint->size) &&
		       !memcmp(bytes, fingerprint->bytes, fingerprint->size);
	}
	code->address_reused |= !same;
	if (!code->first_period)
		code->first_period = period;
	code->last_period = period;
	return same;
}

bool code_is_stable(const struct python_code *code)
{
	return code->last_period - code->first_period >= STABLE_PERIODS && !code->address_reused;
}

struct position_range *code_position(struct python_code *code, const struct python_layout *layout,
				     int64_t instruction)
{
	if (code->line_table.items) {
		(layout->frames_are_objects ? positions_decode_lines : positions_decode_locations)(
			&code->positions, code->line_table.items, code->line_table.count,
			code->identity.first_line);
		array_deinit(&code->line_table);
	}
	if (instruction == -1)
		return &code->start;
	if (!code->latest_range || instruction != code->latest_instruction) {
		code->latest_instruction = instruction;
		code->latest_range = positions_find(&code->positions, (uint64_t)instruction);
	}
	return code->latest_range ? code->latest_range : &code->unknown;
}
