/* The ABI has every function that calls another keep a frame pointer, so little is inferred. */
#include "unwind/arch.h"

#include <gelf.h>
#include <signal.h>
#include <string.h>
#include <sys/ucontext.h>

#define BRK UINT32_C(0xd4200000)
#define SVC UINT32_C(0xd4000001)
#define SIGRETURN_TO_X8 UINT32_C(0xd2801168)
#define CLEAR_FP UINT32_C(0xd280001d)
#define BR_X17 UINT32_C(0xd61f0220)
#define RET UINT32_C(0xd65f03c0)

enum { INSTRUCTION = 4, WORD = 8, MAX_STARTUP_BYTES = 64, PLT_STUB_INSTRUCTIONS = 4 };

/* Returns 0, which is no instruction, outside the image. */
static uint32_t instruction_at(const struct image *image, uint64_t address)
{
	uint32_t instruction = 0;
	size_t size;
	const uint8_t *code = image_bytes_at(image, address, &size);
	if (code && size >= sizeof instruction)
		memcpy(&instruction, code, sizeof instruction);
	return instruction;
}

/*
 * sprof's own XPACLRI strips the code, since the mask is the same in every process. It does nothing
 * on a processor without pointer authentication.
 */
uint64_t arch_strip_pac(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;
	__asm__("hint #7" : "+r"(link));
	return link;
}

static bool is_call(uint32_t instruction)
{
	bool is_bl = (instruction & 0xfc000000) == 0x94000000;
	bool is_blr = (instruction & 0xfefff000) == 0xd63f0000; /* with or without authentication */
	return is_bl || is_blr;
}

bool arch_follows_call(const struct image *image, uint64_t pc)
{
	return is_call(instruction_at(image, pc - INSTRUCTION));
}

bool arch_follows_padding(const struct image *image, uint64_t pc)
{
	return instruction_at(image, pc - INSTRUCTION) == BRK;
}

bool arch_follows_system_call(const struct image *image, uint64_t pc)
{
	return instruction_at(image, pc - INSTRUCTION) == SVC;
}

/* The stack pointer points at a siginfo_t and a ucontext_t, which has x0 to x30, SP and PC. */
bool arch_trampoline_rule(const struct image *image, uint64_t pc, struct rule *rule)
{
	uint64_t start = instruction_at(image, pc) == SVC ? pc - INSTRUCTION : pc;
	if (instruction_at(image, start) != SIGRETURN_TO_X8 ||
	    instruction_at(image, start + INSTRUCTION) != SVC)
		return false;
	*rule = (struct rule){
		.kind = RULE_SIMPLE,
		.flags = RULE_TRAMPOLINE | RULE_CALLER_INTERRUPTED | RULE_MAY_SWITCH_STACKS,
		.cfa_base = REGISTER_SP,
	};
	int32_t first = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
	for (int number = 0; number < REGISTER_COUNT; number++)
		rule_save_at(rule, number, REGISTER_SP, first + number * WORD);
	return true;
}

static struct rule link_register_rule(uint8_t flags)
{
	struct rule rule = {.kind = RULE_SIMPLE,
			    .flags = flags,
			    .cfa_base = REGISTER_SP,
			    .unchanged = ARCH_KEPT_REGISTERS};
	rule_save(&rule, (struct saved_register){
				 .number = REGISTER_PC, .base = REGISTER_LR, .is_sum = true});
	return rule;
}

static bool is_program_start(struct image *image, uint64_t pc)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(image_elf(image), &header) || pc - header.e_entry > MAX_STARTUP_BYTES)
		return false;
	return instruction_at(image, header.e_entry) == CLEAR_FP ||
	       instruction_at(image, header.e_entry + INSTRUCTION) == CLEAR_FP;
}

static bool is_in_plt_stub(const struct image *image, uint64_t pc)
{
	for (int i = 0; i < PLT_STUB_INSTRUCTIONS; i++)
		if (instruction_at(image, pc + i * INSTRUCTION) == BR_X17)
			return true;
	return false;
}

bool arch_infer_rule(struct image *image, uint64_t pc, bool is_return_address, struct rule *rule)
{
	if (is_program_start(image, pc)) {
		*rule = (struct rule){.kind = RULE_ROOT};
		return true;
	}
	*rule = link_register_rule(RULE_GUESSED);
	return !is_return_address &&
	       (is_in_plt_stub(image, pc) || instruction_at(image, pc) == RET);
}

bool arch_infer_jit_rule(const struct memory *memory, uint64_t pc, struct rule *rule)
{
	uint32_t instruction;
	*rule = link_register_rule(RULE_GUESSED);
	return memory_read(memory, pc, &instruction, sizeof instruction) && instruction == RET;
}

bool arch_is_new_thread(const struct image *image, uint64_t pc, const struct registers *registers)
{
	(void)image, (void)pc, (void)registers;
	return false;
}

/* Go saves the link register at the bottom of a frame, and the frame pointer just below. */
struct rule arch_go_rule(int32_t depth)
{
	if (depth == 0)
		return link_register_rule(0);
	struct rule rule = {.kind = RULE_SIMPLE, .cfa_base = REGISTER_SP, .cfa_offset = depth};
	rule_save_at(&rule, REGISTER_PC, REGISTER_SP, 0);
	rule_save_at(&rule, REGISTER_FP, REGISTER_SP, -WORD);
	return rule;
}

/* Frame shapes are not inferred here, so recover.c never searches or examines a call. */
bool arch_frame_shape(const struct image *image, uint64_t pc, struct frame_shape *shape)
{
	(void)image, (void)pc, (void)shape;
	return false;
}

struct jump_destination arch_callee(const struct image *image, uint64_t return_address)
{
	return (struct jump_destination){
		arch_follows_call(image, return_address) ? GOES_ANYWHERE : GOES_NOWHERE_ELSE, 0};
}

struct jump_destination arch_follow_entry(const struct image *image, uint64_t entry, uint64_t setup)
{
	(void)image, (void)entry, (void)setup;
	return (struct jump_destination){GOES_ANYWHERE, 0};
}
