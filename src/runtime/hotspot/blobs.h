/* The code cache: which blob of generated code holds an address, and a copy of what it says. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/vm.h"

enum hotspot_blob_kind {
	BLOB_STUB,
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER, /* through which compiled code calls a native method */
	BLOB_INTERPRETER,
	BLOB_DISPATCHER, /* it only picks a method and jumps there */
	BLOB_ADAPTER,	 /* it also moves the arguments */
	BLOB_DEOPTIMIZER,
	BLOB_CONTINUATION_STUBS,
};

struct hotspot_blob {
	enum hotspot_blob_kind kind;
	uint64_t address;
	uint64_t code_start, code_end;
	uint32_t frame_bytes; /* with the return address; 0 if it is not fixed */
	struct image *code;   /* a copy, for an nmethod and the interpreter */

	/* Only an nmethod has these. */
	uint64_t method;
	uint64_t frame_complete, stubs_start;
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset;
	struct bytes pc_descs, scopes, metadata;
	uint8_t *debug_information; /* which those three share */

	uint64_t identity;
	int64_t read_nsec, checked_nsec;
	bool is_gone;
	bool awaits_check;
};

struct hotspot_code_heap {
	uint64_t start, end;
	uint64_t segment_map;
	unsigned segment_shift;
};

struct hotspot_blobs {
	const struct hotspot_vm *vm;
	ARRAY(struct hotspot_code_heap) heaps;
	struct map by_address;
	ARRAY(struct hotspot_blob *) all; /* with those that are gone, to which others may point */
	size_t bytes;
	ARRAY(struct hotspot_blob *) unchecked;
	ARRAY(struct memory_range) ranges;
	ARRAY(uint8_t) headers;
};

/* Returns false if the heaps make no sense. It needs a deinit in either case. */
bool hotspot_blobs_init(struct hotspot_blobs *blobs, const struct hotspot_vm *vm);
void hotspot_blobs_deinit(struct hotspot_blobs *blobs);
void hotspot_blobs_clear(struct hotspot_blobs *blobs);

static inline bool hotspot_blob_has(const struct hotspot_blob *blob, uint64_t pc)
{
	return pc >= blob->code_start && pc < blob->code_end;
}

/* NULL outside the code cache. */
static inline const struct hotspot_code_heap *hotspot_heap_of(const struct hotspot_blobs *blobs,
							      uint64_t pc)
{
	array_for_each (heap, &blobs->heaps)
		if (pc >= heap->start && pc < heap->end)
			return heap;
	return NULL;
}

/* The one that is there now, or NULL. It lasts until the cache is cleared. */
struct hotspot_blob *hotspot_blobs_find(struct hotspot_blobs *blobs, uint64_t pc);
/* Whether a call to there is one for the JVM's help, and not one of a method. */
bool hotspot_blobs_is_slow_path(const struct hotspot_blobs *blobs, uint64_t pc);

/* A blob that was found earlier has been relied on for a sample of this time. */
void hotspot_blobs_use(struct hotspot_blobs *blobs, struct hotspot_blob *blob, int64_t time_nsec);
/* Checks those with one read. Returns false if any has been freed, which is then `is_gone`. */
bool hotspot_blobs_check(struct hotspot_blobs *blobs);
