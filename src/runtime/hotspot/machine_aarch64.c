#include "runtime/hotspot/machine.h"

#include "unwind/aarch64_decode.h"

enum {
	OLD_SENDER_SP = 13,
	SENDER_SP = 19, /* from 20 */
	EXPRESSION_SP = 20,
	WORD = 8,
	MOST_SETUP_BYTES = 32 * AARCH64_INSTRUCTION,
	MOST_EXIT_BYTES = 12 * AARCH64_INSTRUCTION,
	COLOR_BITS = 16,
};

struct hotspot_instruction hotspot_decode(const struct image *code, uint64_t pc)
{
	struct aarch64_instruction a64 = aarch64_decode(code, pc);
	struct hotspot_instruction decoded = {.next = pc + AARCH64_INSTRUCTION};
	switch (a64.effect) {
	case AARCH64_ADD_TO_SP:
		decoded.sp_change = a64.offset;
		break;
	case AARCH64_STORE:
	case AARCH64_LOAD:
		decoded.sp_change = a64.writeback;
		break;
	case AARCH64_CALL:
	case AARCH64_JUMP:
	case AARCH64_BRANCH:
		decoded.effect = a64.effect == AARCH64_CALL   ? HOTSPOT_CALL
				 : a64.effect == AARCH64_JUMP ? HOTSPOT_JUMP
							      : HOTSPOT_BRANCH;
		decoded.target = a64.target == AARCH64_DIRECT ? a64.destination : 0;
		break;
	case AARCH64_RETURN:
		decoded.effect = HOTSPOT_RETURN;
		break;
	case AARCH64_OTHER:
	case AARCH64_FP_FROM_SP:
		break;
	default:
		decoded.effect = HOTSPOT_OPAQUE;
	}
	return decoded;
}

static struct hotspot_exit exit_by_link(uint8_t sp)
{
	return (struct hotspot_exit){HOTSPOT_SUM(REGISTER_LR, 0), HOTSPOT_SUM(sp, 0),
				     HOTSPOT_SUM(REGISTER_FP, 0)};
}

struct hotspot_exit hotspot_frameless_exit(void)
{
	return exit_by_link(REGISTER_SP);
}

size_t hotspot_adapter_exits(struct hotspot_exit exits[HOTSPOT_MOST_EXITS])
{
	exits[0] = hotspot_frameless_exit();
	exits[1] = exit_by_link(OLD_SENDER_SP);
	exits[2] = exit_by_link(SENDER_SP);
	return 3;
}

static bool moves_frame_record(struct aarch64_instruction instruction, enum aarch64_effect effect)
{
	return instruction.effect == effect && instruction.registers[0] == REGISTER_FP &&
	       instruction.registers[1] == REGISTER_LR;
}

/* The frame is whole once the sender's SP is in it, which is stored after the frame record. */
bool hotspot_is_entering(const struct image *code, uint64_t start, uint64_t end,
			 const struct registers *registers, struct hotspot_exit *exit)
{
	uint64_t pc = registers->values[REGISTER_PC], setup = 0;
	int64_t record = 0;
	*exit = hotspot_frameless_exit();
	for (uint64_t at = start; at < end; at += AARCH64_INSTRUCTION) {
		struct aarch64_instruction instruction = aarch64_decode(code, at);
		if (instruction.effect == AARCH64_FP_FROM_SP && instruction.offset > 0) {
			setup = at;
			record = instruction.offset;
		} else if (setup && at - setup <= MOST_SETUP_BYTES &&
			   instruction.effect == AARCH64_STORE &&
			   instruction.offset == record + HOTSPOT_SENDER_SP_SLOT - WORD &&
			   instruction.registers[1] < REGISTER_FP) {
			*exit = exit_by_link(instruction.registers[1]);
			if (pc > setup)
				exit->fp = HOTSPOT_WORD_AT(REGISTER_FP, 0);
			return pc <= at;
		}
	}
	return true; /* an intrinsic, which makes no frame */
}

/* Between the load of the frame record and the return, x20 has the sender's SP. */
bool hotspot_is_leaving(const struct image *code, uint64_t pc, struct hotspot_exit *exit)
{
	bool has_left = false;
	for (uint64_t at = pc - MOST_EXIT_BYTES; at < pc + MOST_EXIT_BYTES;
	     at += AARCH64_INSTRUCTION) {
		struct aarch64_instruction instruction = aarch64_decode(code, at);
		bool loads_record = moves_frame_record(instruction, AARCH64_LOAD);
		bool goes_away = instruction.effect == AARCH64_RETURN ||
				 instruction.effect == AARCH64_JUMP ||
				 instruction.effect == AARCH64_CALL;
		if (at >= pc && (loads_record || goes_away)) {
			*exit = exit_by_link(EXPRESSION_SP);
			return has_left && instruction.effect == AARCH64_RETURN;
		}
		has_left = loads_record || (has_left && !goes_away);
	}
	return false;
}

uint64_t hotspot_uncolored(uint64_t pointer)
{
	return pointer >> COLOR_BITS;
}
