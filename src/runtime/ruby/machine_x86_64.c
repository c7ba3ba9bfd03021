#include "runtime/file_bytes.h"
#include "runtime/ruby/machine.h"
#include "unwind/address_space.h"
#include "unwind/x86_decode.h"

enum { GETTER_BYTES = 64, FUNCTION_BYTES = 1 << 16 };

const unsigned ruby_glibc_mutex_size = 40;

/* Takes in `mov`, `movzb`, `movzw` and `lea`. Returns false where the chain of loads ends. */
static bool add_load(struct ruby_getter *getter, struct bytes instruction, uint64_t next)
{
	size_t at = (instruction.data[0] & 0xf0) == 0x40;
	unsigned opcode = BYTES_GET(uint8_t, instruction, at++);
	if (opcode == 0x0f)
		opcode = opcode << 8 | BYTES_GET(uint8_t, instruction, at++);
	unsigned modrm = BYTES_GET(uint8_t, instruction, at++), mode = modrm >> 6, base = modrm & 7;
	bool is_load = opcode == 0x8b || opcode == 0x0fb6 || opcode == 0x0fb7;
	if ((!is_load && opcode != 0x8d) || mode == 3 || base == 4)
		return true;
	int32_t offset = mode == 1 ? (int32_t)BYTES_GET(int8_t, instruction, at)
				   : BYTES_GET(int32_t, instruction, at);
	bool is_absolute = mode == 0 && base == 5;
	if ((is_absolute && getter->count > 0) || getter->count == RUBY_GETTER_LIMIT)
		return false;
	if (is_absolute)
		getter->start = next + (uint64_t)(int64_t)offset;
	if (is_load)
		getter->offsets[getter->count++] = is_absolute ? 0 : offset;
	return true;
}

struct ruby_getter ruby_read_getter(const struct image *image, uint64_t entry)
{
	struct ruby_getter getter = {0};
	struct bytes code = file_bytes_slice(image, entry, GETTER_BYTES);
	struct x86_instruction decoded;
	for (size_t at = 0; at < code.size && x86_decode(code.data + at, code.size - at, &decoded);
	     at += decoded.length) {
		getter.is_whole = decoded.effect == X86_RETURN;
		if (decoded.effect == X86_CALL)
			getter = (struct ruby_getter){0};
		if (getter.is_whole || decoded.effect == X86_JUMP ||
		    !add_load(&getter, (struct bytes){code.data + at, decoded.length},
			      entry + at + decoded.length))
			break;
	}
	return getter;
}

void ruby_list_calls(const struct image *image, const struct span *function, ruby_call_list *calls)
{
	struct bytes code = file_bytes_slice(image, function->start,
					     MIN(function->end - function->start, FUNCTION_BYTES));
	struct x86_instruction decoded;
	for (size_t at = 0; at < code.size && x86_decode(code.data + at, code.size - at, &decoded);
	     at += decoded.length) {
		uint64_t callee = function->start + at + decoded.length + (uint64_t)decoded.operand;
		bool leaves = decoded.effect == X86_JUMP &&
			      (callee < function->start || callee >= function->end);
		if ((leaves || decoded.effect == X86_CALL) && decoded.target == X86_DIRECT)
			array_push(calls, (struct ruby_call){callee, leaves});
	}
}

uint64_t ruby_return_of_timed_call(const struct image *image, uint64_t entry)
{
	enum { MOST_BYTES = 256 };
	uint64_t returns[3];
	size_t count = 0;
	struct bytes code = file_bytes_slice(image, entry, MOST_BYTES);
	struct x86_instruction decoded;
	for (size_t at = 0; at < code.size && x86_decode(code.data + at, code.size - at, &decoded);
	     at += decoded.length) {
		if (decoded.effect == X86_CALL)
			returns[count++] = entry + at + decoded.length;
		else if (count > 1 && decoded.effect != X86_NO_EFFECT)
			break;
		if (count == COUNT_OF(returns))
			return returns[1];
	}
	return 0;
}

static bool follows_call_of_register(const struct region *region, uint64_t address)
{
	struct bytes call = file_bytes_slice(region->image, address - region->bias - 2, 2);
	return call.size == 2 && call.data[0] == 0xff && (call.data[1] & 0xf8) == 0xd0;
}

/*
 * YJIT's code keeps no frame pointer and leaves by computed jumps, so it has no rule. But it makes
 * no calls of itself and only ever pushes registers, so the nearest return address is its own.
 */
enum step ruby_step_over_yjit(const struct image *ruby, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller)
{
	enum { MOST_PUSHED_BYTES = 24 * sizeof(uint64_t) };
	if (!frame->region || frame->region->module)
		return STEP_DECLINED;
	bool has_fp = registers_has(&frame->registers, REGISTER_FP);
	uint64_t sp = cursor_sp(frame), fp = frame->registers.values[REGISTER_FP], word;
	for (uint64_t slot = sp; slot <= sp + MOST_PUSHED_BYTES; slot += sizeof word) {
		/* ZJIT keeps a frame pointer, as YJIT does when it is asked to. */
		if ((has_fp && slot == fp) || !stack_read(&walker->stack, slot, &word))
			break;
		const struct region *region = address_space_find(walker->space, word);
		if (!region || region->image != ruby || !follows_call_of_register(region, word))
			continue;
		registers_set(caller, REGISTER_PC, word);
		registers_set(caller, REGISTER_SP, slot + sizeof word);
		if (has_fp)
			registers_set(caller, REGISTER_FP, fp);
		return STEP_DONE;
	}
	return STEP_DECLINED;
}
