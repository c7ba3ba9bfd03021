#include "runtime/hotspot/machine.h"

#include "runtime/file_bytes.h"
#include "unwind/x86_decode.h"

enum { RAX = 0, SENDER_SP = 13, WORD = 8, MOST_EXIT_BYTES = 48 };

struct hotspot_instruction hotspot_decode(const struct image *code, uint64_t pc)
{
	struct bytes bytes = file_bytes_at(code, pc);
	struct x86_instruction x86;
	if (!bytes.data || !x86_decode(bytes.data, bytes.size, &x86))
		return (struct hotspot_instruction){.effect = HOTSPOT_OPAQUE};
	struct hotspot_instruction decoded = {.next = pc + x86.length};
	switch (x86.effect) {
	case X86_PUSH:
	case X86_PUSH_FP:
		decoded.sp_change = -WORD;
		break;
	case X86_POP:
	case X86_POP_FP:
		decoded.sp_change = WORD;
		break;
	case X86_ADD_TO_SP:
		decoded.sp_change = x86.operand;
		break;
	case X86_CALL:
	case X86_JUMP:
	case X86_BRANCH:
		decoded.effect = x86.effect == X86_CALL	  ? HOTSPOT_CALL
				 : x86.effect == X86_JUMP ? HOTSPOT_JUMP
							  : HOTSPOT_BRANCH;
		decoded.target = x86.target == X86_DIRECT ? decoded.next + x86.operand : 0;
		break;
	case X86_RETURN:
		decoded.effect = HOTSPOT_RETURN;
		break;
	case X86_NO_EFFECT:
	case X86_FP_FROM_SP:
	case X86_LOAD_FP:
		break;
	default:
		decoded.effect = HOTSPOT_OPAQUE;
	}
	return decoded;
}

static struct hotspot_exit exit_by(struct hotspot_operand pc, struct hotspot_operand sp)
{
	return (struct hotspot_exit){pc, sp, HOTSPOT_SUM(REGISTER_FP, 0)};
}

struct hotspot_exit hotspot_frameless_exit(void)
{
	return exit_by(HOTSPOT_WORD_AT(REGISTER_SP, 0), HOTSPOT_SUM(REGISTER_SP, WORD));
}

size_t hotspot_adapter_exits(struct hotspot_exit exits[HOTSPOT_MOST_EXITS])
{
	exits[0] = hotspot_frameless_exit();
	exits[1] = exit_by(HOTSPOT_WORD_AT(REGISTER_SP, 0), HOTSPOT_SUM(SENDER_SP, 0));
	exits[2] = exit_by(HOTSPOT_SUM(RAX, 0), HOTSPOT_SUM(SENDER_SP, 0));
	exits[3] = exit_by(HOTSPOT_SUM(RAX, 0), HOTSPOT_SUM(REGISTER_SP, 0));
	/* While it has the caller patched, r13 keeps the SP with which it was entered. */
	exits[4] = exit_by(HOTSPOT_WORD_AT(SENDER_SP, 0), HOTSPOT_SUM(SENDER_SP, WORD));
	return 5;
}

static bool pops_before(const struct image *code, uint64_t pc, uint64_t end)
{
	while (pc && pc < end) {
		struct hotspot_instruction instruction = hotspot_decode(code, pc);
		if (instruction.sp_change == WORD)
			return true;
		pc = instruction.next;
	}
	return false;
}

/* The return address is popped into rax to make room for the locals, and then pushed again. */
bool hotspot_is_entering(const struct image *code, uint64_t start, uint64_t end,
			 const struct registers *registers, struct hotspot_exit *exit)
{
	/* push %rax; push %rbp; mov %rsp, %rbp */
	static const uint8_t sets_up[] = {0x50, 0x55, 0x48, 0x8b, 0xec};
	uint64_t pc = registers->values[REGISTER_PC];
	struct bytes codelet = file_bytes_slice(code, start, end - start);
	const uint8_t *found =
		codelet.data ? memmem(codelet.data, codelet.size, sets_up, sizeof sets_up) : NULL;
	*exit = exit_by(HOTSPOT_WORD_AT(REGISTER_SP, 0), HOTSPOT_SUM(SENDER_SP, 0));
	if (!found) /* an intrinsic, which makes no frame */
		return true;

	uint64_t setup = start + (uint64_t)(found - codelet.data);
	if (pc <= setup && !pops_before(code, pc, setup))
		exit->pc = HOTSPOT_SUM(RAX, 0);
	if (pc == setup + 2)
		exit->pc = HOTSPOT_WORD_AT(REGISTER_SP, WORD);
	if (pc < setup + sizeof sets_up)
		return true;
	uint64_t depth = registers->values[REGISTER_FP] - registers->values[REGISTER_SP];
	exit->pc = HOTSPOT_WORD_AT(REGISTER_FP, WORD);
	exit->fp = HOTSPOT_WORD_AT(REGISTER_FP, 0);
	if (depth > 0)
		exit->sp = HOTSPOT_WORD_AT(REGISTER_FP, HOTSPOT_SENDER_SP_SLOT);
	return depth < -HOTSPOT_BYTECODE_SLOT;
}

static uint8_t dwarf_number(unsigned encoding)
{
	static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
	return encoding < COUNT_OF(first_eight) ? first_eight[encoding] : (uint8_t)encoding;
}

/* leave; pop RETURN_ADDRESS; mov SENDER_SP, %rsp */
static bool match_exit(struct bytes code, struct hotspot_exit *exit)
{
	uint8_t bytes[6];
	bytes_copy(code, 0, bytes, sizeof bytes);
	bool is_high = bytes[1] == 0x41;
	const uint8_t *pop = bytes + 1 + is_high, *move = pop + 1;
	if (bytes[0] != 0xc9 || (*pop & 0xf8) != 0x58 || (move[0] & 0xfe) != 0x48 ||
	    move[1] != 0x8b || (move[2] & 0xf8) != 0xe0)
		return false;
	*exit = exit_by(HOTSPOT_SUM(dwarf_number(is_high * 8u + (*pop & 7u)), 0),
			HOTSPOT_SUM(dwarf_number((move[0] & 1u) * 8 + (move[2] & 7u)), 0));
	return true;
}

bool hotspot_is_leaving(const struct image *code, uint64_t pc, struct hotspot_exit *exit)
{
	struct bytes before = file_bytes_at(code, pc - MOST_EXIT_BYTES);
	for (size_t back = 1; back <= MOST_EXIT_BYTES; back++) {
		if (!match_exit(bytes_from(before, MOST_EXIT_BYTES - back), exit))
			continue;
		if (back == 1)
			exit->pc = HOTSPOT_WORD_AT(REGISTER_SP, 0);
		uint64_t at = pc - back;
		while (at && at < pc) {
			struct hotspot_instruction instruction = hotspot_decode(code, at);
			at = instruction.effect == HOTSPOT_JUMP ? 0 : instruction.next;
		}
		return at == pc;
	}
	return false;
}

/* One of the four bits from 12 up is set, and the address begins just above that. */
uint64_t hotspot_uncolored(uint64_t pointer)
{
	unsigned remapped = pointer >> 12 & 15;
	return remapped ? pointer >> (13 + __builtin_ctz(remapped)) : 0;
}
