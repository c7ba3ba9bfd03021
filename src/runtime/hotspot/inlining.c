/*
 * As a rule only calls and safepoints have a PcDesc. The next one by address can be that of any
 * cold block, and so of a method that has not run. The code is followed instead, to a clue on
 * either side, and an inlined method is named only if it holds both.
 */
#include "runtime/hotspot/inlining.h"

#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/nmethod.h"

enum { MOST_INSTRUCTIONS = 256, MOST_SLOW_INSTRUCTIONS = 32, MOST_BYTES_BACK = 2048 };

struct hotspot_scope_search {
	const struct hotspot_blobs *blobs;
	const struct hotspot_blob *blob;
	struct map *known_targets;
};

struct hotspot_clue {
	uint64_t pc;
	uint32_t scope; /* 0 if there is none */
};

static bool is_slow_path(const struct hotspot_scope_search *search, uint64_t target)
{
	static const bool answers[] = {false, true};
	const bool *answer = map_get(search->known_targets, target);
	if (!answer) {
		answer = &answers[hotspot_blobs_is_slow_path(search->blobs, target)];
		map_put(search->known_targets, target, (void *)answer);
	}
	return *answer;
}

/* A check that fails goes straight to a call of the JVM, whose scope is that of the check. */
static uint32_t scope_of_check(const struct hotspot_scope_search *search,
			       struct hotspot_instruction branch)
{
	uint64_t pc = branch.target;
	for (int i = 0; branch.effect == HOTSPOT_BRANCH && i < MOST_SLOW_INSTRUCTIONS; i++) {
		struct hotspot_instruction instruction = hotspot_decode(search->blob->code, pc);
		if (instruction.effect == HOTSPOT_CALL && instruction.target &&
		    is_slow_path(search, instruction.target))
			return hotspot_exact_scope(search->blobs->vm, search->blob,
						   instruction.next);
		if (instruction.effect != HOTSPOT_PLAIN && instruction.effect != HOTSPOT_JUMP)
			break;
		pc = hotspot_successor(instruction);
	}
	return 0;
}

/* Code cannot be decoded backwards, so it starts at the PcDesc before. */
static struct hotspot_clue look_back(const struct hotspot_scope_search *search, uint64_t pc)
{
	const struct hotspot_blob *blob = search->blob;
	struct hotspot_pc_desc before = hotspot_pc_desc_before(search->blobs->vm, blob, pc);
	struct hotspot_clue clue = {before.scope ? before.pc : blob->frame_complete, before.scope};
	uint64_t at = clue.pc;
	while (at < pc && pc - at < MOST_BYTES_BACK) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, at);
		uint32_t scope = scope_of_check(search, instruction);
		if (scope || instruction.effect == HOTSPOT_JUMP ||
		    instruction.effect == HOTSPOT_RETURN || instruction.effect == HOTSPOT_OPAQUE)
			clue = (struct hotspot_clue){at, scope};
		at = instruction.next;
	}
	return at == pc ? clue : (struct hotspot_clue){0};
}

/* In a loop, what ran before may be the loop's own end. That then takes the place of `back`. */
static struct hotspot_clue look_ahead(const struct hotspot_scope_search *search, uint64_t pc,
				      struct hotspot_clue *back)
{
	const struct hotspot_blob *blob = search->blob;
	struct hotspot_clue first = {0}, last = {0};
	uint64_t at = pc;
	for (int i = 0; i < MOST_INSTRUCTIONS && hotspot_blob_has(blob, at); i++) {
		struct hotspot_instruction instruction = hotspot_decode(blob->code, at);
		uint32_t scope = hotspot_exact_scope(search->blobs->vm, blob, at)
					 ?: scope_of_check(search, instruction);
		if (scope)
			last = (struct hotspot_clue){at, scope};
		if (!first.scope)
			first = last;
		bool loops = instruction.effect != HOTSPOT_CALL && instruction.target <= pc &&
			     hotspot_blob_has(blob, instruction.target);
		if (loops && last.scope && (!back->scope || back->pc < instruction.target))
			*back = last;
		if ((loops && last.scope) || instruction.effect == HOTSPOT_RETURN)
			break;
		at = hotspot_successor(instruction);
	}
	return first;
}

/* Innermost first. Returns how many there are. */
static size_t list_chain(const struct hotspot_scope_search *search, uint32_t offset,
			 uint32_t chain[HOTSPOT_MOST_SCOPES])
{
	size_t count = 0;
	for (; offset && count < HOTSPOT_MOST_SCOPES; count++) {
		chain[count] = offset;
		offset = hotspot_scope_at(search->blobs->vm, search->blob, offset).caller;
	}
	return count;
}

/* The scope, in the first chain, of the innermost call of a method that both are in. */
static uint32_t common_scope(const struct hotspot_scope_search *search, uint32_t first,
			     uint32_t second)
{
	uint32_t ours[HOTSPOT_MOST_SCOPES], theirs[HOTSPOT_MOST_SCOPES];
	size_t i = list_chain(search, first, ours), j = list_chain(search, second, theirs);
	uint32_t common = i > 0 ? ours[i - 1] : 0;
	while (i > 0 && j > 0) {
		struct hotspot_scope a =
			hotspot_scope_at(search->blobs->vm, search->blob, ours[--i]);
		struct hotspot_scope b =
			hotspot_scope_at(search->blobs->vm, search->blob, theirs[--j]);
		if (a.method == b.method)
			common = ours[i];
		if (a.method != b.method || a.bytecode_index != b.bytecode_index)
			break;
	}
	return common;
}

uint32_t hotspot_estimate_scope(const struct hotspot_blobs *blobs, const struct hotspot_blob *blob,
				uint64_t pc, struct map *known_targets)
{
	const struct hotspot_vm *vm = blobs->vm;
	if (pc < blob->frame_complete || pc >= blob->stubs_start)
		return 0;
	/* Each PcDesc then stands for the instructions up to it. */
	if (vm->describes_all_code && hotspot_pc_desc_from(vm, blob, pc).scope)
		return hotspot_pc_desc_from(vm, blob, pc).scope;
	struct hotspot_scope_search search = {blobs, blob, known_targets};
	struct hotspot_clue back = look_back(&search, pc), ahead = look_ahead(&search, pc, &back);
	if (!ahead.scope && !back.scope)
		back.scope = hotspot_pc_desc_before(vm, blob, pc).scope;
	if (!ahead.scope || (back.scope && pc - back.pc < ahead.pc - pc))
		SWAP(ahead, back);
	return common_scope(&search, ahead.scope, back.scope);
}
