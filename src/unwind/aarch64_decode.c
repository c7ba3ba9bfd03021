#include "unwind/aarch64_decode.h"

#include "target/registers.h"

#include <string.h>

enum { WORD = 8, PAGE_BITS = 12, MAX_CONSTANT_DISTANCE = 16 * AARCH64_INSTRUCTION };

/* How a load or store with a signed offset changes its base register. */
enum { POST_INDEX = 1, PRE_INDEX = 3 };

uint32_t aarch64_word_at(const struct image *image, uint64_t address)
{
	uint32_t word = 0;
	size_t size;
	const uint8_t *code = image_bytes_at(image, address, &size);
	if (code && size >= sizeof word)
		memcpy(&word, code, sizeof word);
	return word;
}

static int64_t field(uint32_t word, int lowest_bit, int width)
{
	return word >> lowest_bit & ((1u << width) - 1);
}

static int64_t signed_field(uint32_t word, int lowest_bit, int width)
{
	int64_t sign = INT64_C(1) << (width - 1);
	return (field(word, lowest_bit, width) ^ sign) - sign;
}

static struct aarch64_instruction direct(enum aarch64_effect effect, uint64_t address,
					 int64_t instructions)
{
	return (struct aarch64_instruction){
		.effect = effect, .destination = address + instructions * AARCH64_INSTRUCTION};
}

/* A PLT stub is: adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17. */
static struct aarch64_instruction indirect_jump(const struct image *image, uint64_t address,
						uint8_t through)
{
	struct aarch64_instruction jump = {AARCH64_JUMP, AARCH64_COMPUTED, .registers = {through}};
	uint64_t stub = address - 3 * AARCH64_INSTRUCTION;
	uint32_t adrp = aarch64_word_at(image, stub);
	uint32_t ldr = aarch64_word_at(image, stub + AARCH64_INSTRUCTION);
	if (through == 17 && (adrp & 0x9f00001f) == 0x90000010 &&
	    (ldr & 0xffc003ff) == 0xf9400211) {
		uint64_t page =
			(stub >> PAGE_BITS) + signed_field(adrp, 5, 19) * 4 + field(adrp, 29, 2);
		jump.target = AARCH64_THROUGH_POINTER;
		jump.destination = (page << PAGE_BITS) + field(ldr, 10, 12) * WORD;
	}
	return jump;
}

/* The masks of blr, br and ret also match their forms with pointer authentication. */
static struct aarch64_instruction decode_control(const struct image *image, uint64_t address,
						 uint32_t word)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return direct(word >> 31 ? AARCH64_CALL : AARCH64_JUMP, address,
			      signed_field(word, 0, 26));
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cc, cbz */
		return direct(AARCH64_BRANCH, address, signed_field(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return direct(AARCH64_BRANCH, address, signed_field(word, 5, 14));
	if ((word & 0xfefff000) == 0xd63f0000) /* blr */
		return (struct aarch64_instruction){.effect = AARCH64_CALL,
						    .target = AARCH64_COMPUTED};
	if ((word & 0xfffff3c0) == 0xd65f03c0) /* ret */
		return (struct aarch64_instruction){.effect = AARCH64_RETURN};
	if ((word & 0xfebff000) == 0xd61f0000) /* br, or ret through another register */
		return indirect_jump(image, address, field(word, 5, 5));
	bool is_trap = (word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0; /* brk, udf */
	return (struct aarch64_instruction){.effect = is_trap ? AARCH64_TRAP : AARCH64_OTHER};
}

/* GCC puts the size of a large frame in one of these registers, shortly before it uses it. */
static bool find_frame_size(const struct image *image, uint64_t address, int64_t number,
			    int64_t *size)
{
	if (number != 12 && number != 13 && number != 16 && number != 17)
		return false;
	*size = 0;
	for (int back = 0; back < MAX_CONSTANT_DISTANCE; back += AARCH64_INSTRUCTION) {
		uint32_t word = aarch64_word_at(image, address - AARCH64_INSTRUCTION - back);
		if (field(word, 0, 5) != number)
			continue;
		if ((word & 0xdfc00000) != 0xd2800000) /* movz or movk, into the lower 32 bits */
			return false;
		*size |= field(word, 5, 16) << 16 * field(word, 21, 1);
		if (!field(word, 29, 1))
			return true;
	}
	return false;
}

static struct aarch64_instruction decode_arithmetic(const struct image *image, uint64_t address,
						    uint32_t word)
{
	int64_t to = field(word, 0, 5), from = field(word, 5, 5);
	int64_t amount = field(word, 10, 12) << 12 * field(word, 22, 1);
	bool is_known = (word & 0xbf800000) == 0x91000000; /* add or sub, of an immediate */
	if (to == REGISTER_SP && (word & 0xbfe00000) == 0x8b200000) /* of an extended register */
		is_known = find_frame_size(image, address, field(word, 16, 5), &amount);
	else if (!is_known && (word & 0xff800000) != 0x92000000) /* and */
		return (struct aarch64_instruction){.effect = AARCH64_OTHER};

	struct aarch64_instruction sum = {.offset = field(word, 30, 1) ? -amount : amount};
	if (to == REGISTER_SP)
		sum.effect = is_known && from == REGISTER_SP   ? AARCH64_ADD_TO_SP
			     : is_known && from == REGISTER_FP ? AARCH64_SP_FROM_FP
							       : AARCH64_COMPUTE_SP;
	else if (to == REGISTER_FP && from == REGISTER_SP && is_known)
		sum.effect = AARCH64_FP_FROM_SP;
	return sum;
}

static struct aarch64_instruction access_stack(uint32_t word, int64_t offset, int64_t indexing)
{
	return (struct aarch64_instruction){
		.effect = field(word, 22, 1) ? AARCH64_LOAD : AARCH64_STORE,
		.offset = indexing == POST_INDEX ? 0 : offset,
		.writeback = indexing == POST_INDEX || indexing == PRE_INDEX ? offset : 0,
		.registers = {AARCH64_NO_REGISTER, AARCH64_NO_REGISTER},
	};
}

static struct aarch64_instruction decode_access(uint32_t word)
{
	struct aarch64_instruction access = {.effect = AARCH64_OTHER};
	bool is_vector = field(word, 26, 1);
	int64_t size_code = field(word, 30, 2);
	if (field(word, 5, 5) != REGISTER_SP)
		return access;
	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		int64_t size = 4 << (is_vector ? size_code : size_code / 2);
		access = access_stack(word, signed_field(word, 15, 7) * size, field(word, 23, 2));
		if (!is_vector && size == WORD) {
			access.registers[0] = field(word, 0, 5);
			access.registers[1] = field(word, 10, 5);
		}
		return access;
	}
	if ((word & 0x3b200000) == 0x38000000) /* ldr or str, with a signed offset */
		access = access_stack(word, signed_field(word, 12, 9), field(word, 10, 2));
	else if ((word & 0xff800000) == 0xf9000000) /* with an unsigned one */
		access = access_stack(word, field(word, 10, 12) * WORD, 0);
	if (!is_vector && size_code == 3 && !field(word, 23, 1))
		access.registers[0] = field(word, 0, 5);
	return access;
}

struct aarch64_instruction aarch64_decode(const struct image *image, uint64_t address)
{
	uint32_t word = aarch64_word_at(image, address);
	if ((word & 0x0a000000) == 0x08000000)
		return decode_access(word);
	struct aarch64_instruction control = decode_control(image, address, word);
	return control.effect != AARCH64_OTHER ? control : decode_arithmetic(image, address, word);
}
