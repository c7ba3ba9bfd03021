#include "runtime/hotspot/nmethod.h"

#include "runtime/hotspot/machine.h"

enum {
	MOST_INSTRUCTIONS = 512,
	MOST_SAVED_BYTES = 8 << 10,
};

static struct hotspot_pc_desc pc_desc_at(const struct hotspot_vm *vm,
					 const struct hotspot_blob *blob, size_t index)
{
	struct bytes desc = bytes_from(blob->pc_descs, index * vm->layout.size.pc_desc.offset);
	return (struct hotspot_pc_desc){
		blob->code_start + (uint64_t)BYTES_GET(int32_t, desc, vm->layout.pc_desc.pc.offset),
		BYTES_GET(uint32_t, desc, vm->layout.pc_desc.scope.offset)};
}

static size_t count_before(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			   uint64_t pc)
{
	size_t low = 0, high = blob->pc_descs.size / vm->layout.size.pc_desc.offset;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (pc_desc_at(vm, blob, middle).pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct hotspot_pc_desc hotspot_pc_desc_from(const struct hotspot_vm *vm,
					    const struct hotspot_blob *blob, uint64_t pc)
{
	return pc_desc_at(vm, blob, count_before(vm, blob, pc));
}

struct hotspot_pc_desc hotspot_pc_desc_before(const struct hotspot_vm *vm,
					      const struct hotspot_blob *blob, uint64_t pc)
{
	return pc_desc_at(vm, blob, count_before(vm, blob, pc) - 1);
}

uint32_t hotspot_exact_scope(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc)
{
	struct hotspot_pc_desc desc = hotspot_pc_desc_from(vm, blob, pc);
	return desc.pc == pc ? desc.scope : 0;
}

struct hotspot_scope hotspot_scope_at(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				      uint32_t offset)
{
	struct bytes stream = bytes_from(blob->scopes, offset);
	uint32_t caller = hotspot_next_number(vm, &stream);
	uint64_t method_number = hotspot_next_number(vm, &stream);
	uint32_t index_plus_one = hotspot_next_number(vm, &stream);
	/* A caller's record is written first, so a chain always ends. */
	if (caller >= offset)
		return (struct hotspot_scope){0};
	return (struct hotspot_scope){
		BYTES_GET(uint64_t, blob->metadata, (method_number - 1) * sizeof(uint64_t)),
		MAX(index_plus_one, 1) - 1, caller};
}

/* A computed jump is a switch, unless the frame is gone by then or was never there. */
static bool leaves(const struct hotspot_blob *blob, uint64_t pc,
		   struct hotspot_instruction instruction, int64_t rise)
{
	if (instruction.effect != HOTSPOT_JUMP)
		return instruction.effect == HOTSPOT_RETURN;
	if (instruction.target)
		return !hotspot_blob_has(blob, instruction.target);
	return rise > 0 || pc < blob->frame_complete || pc >= blob->stubs_start;
}

/*
 * The frame has its full size at each safepoint, and none where the method leaves. So the code is
 * followed to either, which serves for prologues, epilogues and registers that are saved alike.
 */
uint32_t hotspot_frame_depth(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc)
{
	int64_t rise = 0, depth_there = blob->frame_bytes, rise_at_escape = 0;
	uint64_t escape = 0; /* the latest forward branch's target, for a way out of a loop */
	for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, pc);
		if (leaves(blob, pc, instruction, rise)) {
			depth_there = HOTSPOT_CALL_BYTES;
			break;
		}
		uint64_t next = hotspot_successor(instruction);
		if (instruction.effect == HOTSPOT_OPAQUE || !next ||
		    (instruction.effect == HOTSPOT_CALL && hotspot_exact_scope(vm, blob, next)))
			break;
		rise += instruction.sp_change;
		if (instruction.effect == HOTSPOT_BRANCH && instruction.target > pc &&
		    hotspot_blob_has(blob, instruction.target)) {
			escape = instruction.target;
			rise_at_escape = rise;
		} else if (next <= pc && escape > pc) {
			next = escape;
			rise = rise_at_escape;
		}
		pc = next;
	}
	int64_t depth = depth_there + rise;
	return depth >= HOTSPOT_CALL_BYTES && depth <= blob->frame_bytes + MOST_SAVED_BYTES
		       ? (uint32_t)depth
		       : blob->frame_bytes;
}
