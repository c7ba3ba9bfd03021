#include "runtime/hotspot/nmethod.h"

#include "runtime/hotspot/machine.h"

enum {
	MOST_INSTRUCTIONS = 256,
	QUIET_INSTRUCTIONS = 32, /* no prologue, epilogue or saving of registers has such a gap */
	MOST_TRAP_INSTRUCTIONS = 32,
	MOST_SAVED_BYTES = 8 << 10,
};

static size_t pc_desc_count(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return blob->pc_descs.size / vm->layout.size.pc_desc.offset;
}

static int32_t pc_desc_field(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     size_t index, struct hotspot_field field)
{
	return BYTES_GET(int32_t, blob->pc_descs,
			 index * vm->layout.size.pc_desc.offset + field.offset);
}

/* The index of the first PcDesc that is not before `pc`. */
static size_t find_pc_desc(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			   uint64_t pc)
{
	size_t low = 0, high = pc_desc_count(vm, blob);
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (pc_desc_field(vm, blob, middle, vm->layout.pc_desc.pc) <
		    (int64_t)(pc - blob->code_start))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint32_t scope_of(const struct hotspot_vm *vm, const struct hotspot_blob *blob, size_t index)
{
	return index < pc_desc_count(vm, blob)
		       ? (uint32_t)pc_desc_field(vm, blob, index, vm->layout.pc_desc.scope)
		       : 0;
}

uint32_t hotspot_exact_scope(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc)
{
	size_t index = find_pc_desc(vm, blob, pc);
	int64_t offset = pc_desc_field(vm, blob, index, vm->layout.pc_desc.pc);
	return offset == (int64_t)(pc - blob->code_start) ? scope_of(vm, blob, index) : 0;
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

static bool is_inside(const struct hotspot_blob *blob, uint64_t pc)
{
	return pc >= blob->code_start && pc < blob->code_end;
}

static bool is_deoptimizer(const struct hotspot_blobs *blobs, uint64_t target,
			   struct map *known_traps)
{
	static char answers[2];
	char *answer = map_get(known_traps, target);
	if (!answer) {
		answer = &answers[hotspot_blobs_kind_at(blobs, target) == BLOB_DEOPTIMIZER];
		map_put(known_traps, target, answer);
	}
	return answer != answers;
}

/* The scope of the uncommon trap that the code at `pc` leads straight to, or 0. */
static uint32_t trap_scope(const struct hotspot_blobs *blobs, const struct hotspot_blob *blob,
			   uint64_t pc, struct map *known_traps)
{
	for (int i = 0; i < MOST_TRAP_INSTRUCTIONS; i++) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, pc);
		if (instruction.effect == HOTSPOT_CALL && instruction.target &&
		    is_deoptimizer(blobs, instruction.target, known_traps))
			return hotspot_exact_scope(blobs->vm, blob, instruction.next);
		if (instruction.effect != HOTSPOT_PLAIN && instruction.effect != HOTSPOT_JUMP)
			break;
		pc = instruction.effect == HOTSPOT_JUMP ? instruction.target : instruction.next;
	}
	return 0;
}

static uint32_t outermost_scope(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				uint32_t offset)
{
	for (uint32_t caller; (caller = hotspot_scope_at(vm, blob, offset).caller);)
		offset = caller;
	return offset;
}

/*
 * The next record by address can be that of any cold block, and so of a method that has not run.
 * The code is followed instead. Most null, range and type checks branch to an uncommon trap, whose
 * record is that of the check itself.
 */
uint32_t hotspot_nearest_scope(const struct hotspot_blobs *blobs, const struct hotspot_blob *blob,
			       uint64_t pc, struct map *known_traps)
{
	const struct hotspot_vm *vm = blobs->vm;
	if (pc < blob->frame_complete || pc >= blob->stubs_start)
		return 0;
	uint64_t at = pc;
	for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, at);
		uint32_t scope = hotspot_exact_scope(vm, blob, at);
		if (!scope && instruction.effect == HOTSPOT_BRANCH)
			scope = trap_scope(blobs, blob, instruction.target, known_traps);
		if (scope)
			return scope;
		at = instruction.effect == HOTSPOT_JUMP ? instruction.target : instruction.next;
		if (instruction.effect == HOTSPOT_RETURN || !is_inside(blob, at))
			break;
	}
	/* Nothing shows that an inlined method is running, so none is blamed. */
	return outermost_scope(vm, blob, scope_of(vm, blob, find_pc_desc(vm, blob, pc) - 1));
}

/* A computed jump is a switch, unless the frame is gone by then or was never there. */
static bool leaves(const struct hotspot_blob *blob, uint64_t pc,
		   struct hotspot_instruction instruction, int64_t rise)
{
	if (instruction.effect != HOTSPOT_JUMP)
		return instruction.effect == HOTSPOT_RETURN;
	if (instruction.target)
		return !is_inside(blob, instruction.target);
	return rise > 0 || pc < blob->frame_complete || pc >= blob->stubs_start;
}

/*
 * The frame has its full size at each safepoint, and none where the method leaves. So the code is
 * followed to either, which serves for prologues, epilogues and registers that are saved alike.
 */
uint32_t hotspot_frame_depth(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			     uint64_t pc)
{
	int64_t rise = 0, depth_there = blob->frame_bytes;
	for (int i = 0, quiet = 0; i < MOST_INSTRUCTIONS && quiet < QUIET_INSTRUCTIONS; i++) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, pc);
		if (leaves(blob, pc, instruction, rise)) {
			depth_there = HOTSPOT_CALL_BYTES;
			break;
		}
		if (instruction.effect == HOTSPOT_OPAQUE ||
		    (instruction.effect == HOTSPOT_JUMP && !instruction.target) ||
		    (instruction.effect == HOTSPOT_CALL &&
		     hotspot_exact_scope(vm, blob, instruction.next)))
			break;
		rise += instruction.sp_change;
		quiet = instruction.sp_change || pc < blob->frame_complete ? 0 : quiet + 1;
		pc = instruction.effect == HOTSPOT_JUMP ? instruction.target : instruction.next;
	}
	int64_t depth = depth_there + rise;
	return depth >= HOTSPOT_CALL_BYTES && depth <= blob->frame_bytes + MOST_SAVED_BYTES
		       ? (uint32_t)depth
		       : blob->frame_bytes;
}
