#include "base/macros.h"
#include "runtime/ruby/machine.h"
#include "unwind/aarch64_decode.h"

enum { GETTER_BYTES = 64, FUNCTION_BYTES = 1 << 16, STACK_POINTER = 31 };

const unsigned ruby_glibc_mutex_size = 48;

/* Takes in `adrp`, `add` and `ldr` of any size. Returns false where the chain of loads ends. */
static bool add_load(struct ruby_getter *getter, uint32_t word, uint64_t pc)
{
	uint32_t base = word >> 5 & 0x1f, immediate = word >> 10 & 0xfff;
	if ((word & 0x9f000000) == 0x90000000) {
		if (getter->count > 0)
			return false;
		int64_t pages = (int32_t)((word >> 5 << 2 | (word >> 29 & 3)) << 11) >> 11;
		getter->start = (pc & ~UINT64_C(0xfff)) + (uint64_t)pages * 0x1000;
	} else if ((word & 0xffc00000) == 0x91000000 && base != STACK_POINTER) {
		getter->start += getter->start && getter->count == 0 ? immediate : 0;
	} else if ((word & 0x3fc00000) == 0x39400000 && base != STACK_POINTER) {
		if (getter->count == RUBY_GETTER_LIMIT)
			return false;
		getter->offsets[getter->count++] = (int32_t)(immediate << (word >> 30));
	}
	return true;
}

struct ruby_getter ruby_read_getter(const struct image *image, uint64_t entry)
{
	struct ruby_getter getter = {0};
	for (uint64_t pc = entry; pc - entry < GETTER_BYTES; pc += AARCH64_INSTRUCTION) {
		enum aarch64_effect effect = aarch64_decode(image, pc).effect;
		getter.is_whole = effect == AARCH64_RETURN;
		if (effect == AARCH64_CALL)
			getter = (struct ruby_getter){0};
		if (getter.is_whole || effect == AARCH64_JUMP ||
		    !add_load(&getter, aarch64_word_at(image, pc), pc))
			break;
	}
	return getter;
}

void ruby_list_calls(const struct image *image, const struct span *function, ruby_call_list *calls)
{
	uint64_t size = MIN(function->end - function->start, FUNCTION_BYTES);
	for (uint64_t at = 0; at < size; at += AARCH64_INSTRUCTION) {
		struct aarch64_instruction decoded = aarch64_decode(image, function->start + at);
		uint64_t callee = decoded.destination;
		bool leaves = decoded.effect == AARCH64_JUMP &&
			      (callee < function->start || callee >= function->end);
		if ((leaves || decoded.effect == AARCH64_CALL) && decoded.target == AARCH64_DIRECT)
			array_push(calls, (struct ruby_call){callee, leaves});
	}
}

/* Each callee saves its return address in a place of its own, so none is surely overwritten. */
uint64_t ruby_return_of_timed_call(const struct image *image, uint64_t entry)
{
	(void)image, (void)entry;
	return 0;
}

/* Here YJIT always makes a frame record, which the unwinder follows by itself. */
enum step ruby_step_over_yjit(const struct image *ruby, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller)
{
	(void)ruby, (void)walker, (void)frame, (void)caller;
	return STEP_DECLINED;
}
