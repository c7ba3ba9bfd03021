#include "unwind/x86_decode.h"

#include "base/macros.h"

#include <string.h>

/*
 * What follows each opcode, sixteen to a row:
 *
 *   .  nothing       b  8-bit immediate       B  ModRM and 8-bit immediate
 *   m  ModRM         w  16-bit immediate      Z  ModRM and 16- or 32-bit immediate
 *   x  not valid     z  16 or 32 bits         t  ModRM, and an immediate if it says TEST
 *   p  a prefix      v  16, 32 or 64 bits     a  a 64-bit address
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "pppppppppppppppp"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZx.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbzzxb...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { RSP = 4, RBP = 5, RIP = 16, OTHER_BASE = 17 }; /* as instructions number them */

struct x86_fields {
	const uint8_t *next;
	uint8_t rex;
	bool has_16_bit_operand;
	unsigned map;
	uint8_t opcode;
	unsigned reg; /* a register, or in its low three bits more of the opcode */
	unsigned rm;  /* a register, or the base of an address */
	bool rm_is_register;
	int64_t displacement;
	int64_t immediate;
};

static int64_t take_signed(struct x86_fields *fields, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, fields->next, size);
	fields->next += size;
	uint64_t sign = size > 0 ? UINT64_C(1) << (8 * size - 1) : 0;
	return (int64_t)((value ^ sign) - sign);
}

static void take_prefixes(struct x86_fields *fields)
{
	for (int i = 0; i < X86_MAX_LENGTH && one_byte_forms[*fields->next] == 'p'; i++) {
		uint8_t prefix = *fields->next++;
		fields->rex = (prefix & 0xf0) == 0x40 ? prefix : 0;
		fields->has_16_bit_operand |= prefix == 0x66;
	}
}

static unsigned take_map(struct x86_fields *fields)
{
	const uint8_t *bytes = fields->next;
	switch (bytes[0]) {
	case 0x0f:
		if (bytes[1] != 0x38 && bytes[1] != 0x3a) {
			fields->next += 1;
			return MAP_0F;
		}
		fields->next += 2;
		return bytes[1] == 0x38 ? MAP_0F38 : MAP_0F3A;
	case 0xc5: /* VEX */
		fields->next += 2;
		return MAP_0F;
	case 0xc4: /* long VEX */
		fields->next += 3;
		return bytes[1] & 0x1f;
	case 0x62: /* EVEX */
		fields->next += 4;
		return bytes[1] & 0x07;
	default:
		return MAP_ONE_BYTE;
	}
}

static char form_of(const struct x86_fields *fields)
{
	if (fields->map == MAP_ONE_BYTE)
		return one_byte_forms[fields->opcode];
	if (fields->map == MAP_0F)
		return two_byte_forms[fields->opcode];
	return fields->map == MAP_0F3A ? 'B' : 'm';
}

static void take_modrm(struct x86_fields *fields)
{
	uint8_t modrm = *fields->next++;
	unsigned mode = modrm >> 6, base = modrm & 7;
	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	fields->rm_is_register = mode == 3;

	bool has_sib = mode != 3 && base == RSP, has_index = false;
	if (has_sib) {
		uint8_t sib = *fields->next++;
		has_index = (sib >> 3 & 7) != RSP || fields->rex & REX_X;
		base = sib & 7;
	}
	bool has_no_base = mode == 0 && base == RBP;
	if (has_no_base || has_index)
		fields->rm = has_sib ? OTHER_BASE : RIP;
	else
		fields->rm = base | (fields->rex & REX_B ? 8 : 0);
	fields->displacement = take_signed(fields, mode == 2 || has_no_base ? 4 : mode == 1);
}

static size_t immediate_size(const struct x86_fields *fields, char form)
{
	size_t full = fields->has_16_bit_operand && !(fields->rex & REX_W) ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return full;
	case 'v':
		return fields->rex & REX_W ? 8 : full;
	case 'a':
		return 8;
	case 't':
		if (fields->reg % 8 > 1)
			return 0;
		return fields->opcode & 1 ? full : 1;
	default:
		return 0;
	}
}

static struct x86_instruction effect(enum x86_effect kind, int64_t operand)
{
	return (struct x86_instruction){.effect = kind, .operand = operand};
}

/* `to` = `from` + `offset` */
static struct x86_instruction effect_of_sum(unsigned to, unsigned from, int64_t offset)
{
	if (to == RBP && from == RSP)
		return effect(X86_FP_FROM_SP, offset);
	if (to != RSP)
		return effect(X86_NO_EFFECT, 0);
	if (from == RSP)
		return effect(X86_ADD_TO_SP, offset);
	return effect(from == RBP ? X86_SP_FROM_FP : X86_CLOBBER_SP, offset);
}

static struct x86_instruction effect_of_arithmetic_on_sp(const struct x86_fields *fields)
{
	enum { ADD = 0, AND = 4, SUB = 5, CMP = 7 };
	switch (fields->reg % 8) {
	case ADD:
		return effect(X86_ADD_TO_SP, fields->immediate);
	case SUB:
		return effect(X86_ADD_TO_SP, -fields->immediate);
	case AND:
		return effect(X86_ALIGN_SP, fields->immediate);
	case CMP:
		return effect(X86_NO_EFFECT, 0);
	default:
		return effect(X86_CLOBBER_SP, 0);
	}
}

static struct x86_instruction effect_of_64_bit_operation(const struct x86_fields *fields)
{
	unsigned written = fields->rm_is_register ? fields->rm : OTHER_BASE;
	switch (fields->opcode) {
	case 0x81:
	case 0x83:
		return written == RSP ? effect_of_arithmetic_on_sp(fields)
				      : effect(X86_NO_EFFECT, 0);
	case 0x89: /* mov to r/m */
		return effect_of_sum(written, fields->reg, 0);
	case 0x8b: /* mov from r/m */
		if (!fields->rm_is_register && fields->reg == RBP && fields->rm == RSP)
			return effect(X86_LOAD_FP, fields->displacement);
		return effect_of_sum(fields->reg, written, 0);
	case 0x8d: /* lea */
		return effect_of_sum(fields->reg, fields->rm, fields->displacement);
	case 0x01: /* add, and, sub to r/m */
	case 0x21:
	case 0x29:
		return effect_of_sum(written, OTHER_BASE, 0);
	case 0x03: /* add, and, sub, xchg from r/m */
	case 0x23:
	case 0x2b:
	case 0x87:
		return effect_of_sum(fields->reg, OTHER_BASE, 0);
	default:
		return effect(X86_NO_EFFECT, 0);
	}
}

static struct x86_instruction effect_of_opcode_ff(const struct x86_fields *fields)
{
	enum { CALL = 2, JUMP = 4, PUSH = 6 };
	unsigned operation = fields->reg % 8;
	if (operation != CALL && operation != JUMP)
		return effect(operation == PUSH ? X86_PUSH : X86_NO_EFFECT, 0);
	return (struct x86_instruction){
		.effect = operation == CALL ? X86_CALL : X86_JUMP,
		.target = fields->rm == RIP ? X86_THROUGH_POINTER : X86_COMPUTED,
		.operand = fields->displacement,
	};
}

static struct x86_instruction effect_of_one_byte_opcode(const struct x86_fields *fields)
{
	bool names_fp = fields->opcode % 8 == RBP && !(fields->rex & REX_B);
	switch (fields->opcode) {
	case 0x50 ... 0x57:
		return effect(names_fp ? X86_PUSH_FP : X86_PUSH, 0);
	case 0x58 ... 0x5f:
		return effect(names_fp ? X86_POP_FP : X86_POP, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return effect(X86_PUSH, 0);
	case 0x8f:
	case 0x9d:
		return effect(X86_POP, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return effect(X86_BRANCH, fields->immediate);
	case 0xc2:
	case 0xc3:
		return effect(X86_RETURN, 0);
	case 0xc9:
		return effect(X86_LEAVE, 0);
	case 0xcc:
	case 0xf4:
		return effect(X86_TRAP, 0);
	case 0xe8:
		return effect(X86_CALL, fields->immediate);
	case 0xe9:
	case 0xeb:
		return effect(X86_JUMP, fields->immediate);
	case 0xff:
		return effect_of_opcode_ff(fields);
	default:
		return fields->rex & REX_W ? effect_of_64_bit_operation(fields)
					   : effect(X86_NO_EFFECT, 0);
	}
}

static struct x86_instruction effect_of(const struct x86_fields *fields)
{
	enum { UD2 = 0x0b, JCC = 0x80 };
	if (fields->map == MAP_ONE_BYTE)
		return effect_of_one_byte_opcode(fields);
	if (fields->map == MAP_0F && (fields->opcode & 0xf0) == JCC)
		return effect(X86_BRANCH, fields->immediate);
	return effect(fields->map == MAP_0F && fields->opcode == UD2 ? X86_TRAP : X86_NO_EFFECT, 0);
}

bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction)
{
	/* Room for the longest that could be parsed, so that only the result needs checking. */
	uint8_t padded[3 * X86_MAX_LENGTH] = {0};
	size = MIN(size, X86_MAX_LENGTH);
	memcpy(padded, code, size);

	struct x86_fields fields = {.next = padded};
	take_prefixes(&fields);
	fields.map = take_map(&fields);
	fields.opcode = *fields.next++;
	char form = form_of(&fields);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		take_modrm(&fields);
	fields.immediate = take_signed(&fields, immediate_size(&fields, form));

	*instruction = effect_of(&fields);
	instruction->length = fields.next - padded;
	return form != 'x' && form != 'p' && instruction->length <= size;
}
