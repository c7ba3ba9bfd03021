#include "unwind/aarch64_decode.h"
#include "unwind/aarch64_infer.h"

#include <gelf.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

#define BRK UINT32_C(0xd4200000)
#define SVC UINT32_C(0xd4000001)
#define SIGRETURN_TO_X8 UINT32_C(0xd2801168)
#define EXIT_TO_X8 UINT32_C(0xd2800ba8)
#define CLEAR_FP UINT32_C(0xd280001d)
#define CLEAR_X0 UINT32_C(0xd2800000)
#define X0_TO_X9 UINT32_C(0xaa0003e9)
#define X19_TO_X0 UINT32_C(0xaa1303e0)
#define HINT UINT32_C(0xd503201f) /* NOP, BTI and the like */
#define HINT_MASK UINT32_C(0xfffff01f)
#define RET UINT32_C(0xd65f03c0)

enum {
	INSTRUCTION = AARCH64_INSTRUCTION,
	WORD = 8,
	MAX_STARTUP_BYTES = 64,
	MAX_CLONE_GAP = 3 * INSTRUCTION,
	SYSCALL_NUMBER = 8, /* the register that holds it */
};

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

struct jump_destination arch_callee(const struct image *image, uint64_t return_address)
{
	struct aarch64_instruction call = aarch64_decode(image, return_address - INSTRUCTION);
	if (call.effect != AARCH64_CALL)
		return (struct jump_destination){GOES_NOWHERE_ELSE, 0};
	return (struct jump_destination){
		call.target == AARCH64_DIRECT ? GOES_TO_ADDRESS : GOES_ANYWHERE, call.destination};
}

bool arch_follows_call(const struct image *image, uint64_t pc)
{
	return arch_callee(image, pc).kind != GOES_NOWHERE_ELSE;
}

bool arch_follows_padding(const struct image *image, uint64_t pc)
{
	return aarch64_word_at(image, pc - INSTRUCTION) == BRK;
}

bool arch_follows_system_call(const struct image *image, uint64_t pc)
{
	return aarch64_word_at(image, pc - INSTRUCTION) == SVC;
}

/* The stack pointer points at a siginfo_t and a ucontext_t, which has x0 to x30, SP and PC. */
static struct rule signal_frame_rule(void)
{
	struct rule rule = {
		.kind = RULE_SIMPLE,
		.flags = RULE_TRAMPOLINE | RULE_CALLER_INTERRUPTED | RULE_MAY_SWITCH_STACKS,
		.cfa_base = REGISTER_SP,
	};
	int32_t first = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
	for (int number = 0; number < REGISTER_COUNT; number++)
		rule_save_at(&rule, number, REGISTER_SP, first + number * WORD);
	return rule;
}

/* glibc's __startcontext passes x19 to setcontext, which begins by copying it to x9. */
static bool is_context_start(const struct image *image, uint64_t pc)
{
	if ((aarch64_word_at(image, pc) & HINT_MASK) == HINT)
		pc += INSTRUCTION;
	if (aarch64_word_at(image, pc) != X19_TO_X0)
		return false;
	struct aarch64_instruction branch = aarch64_decode(image, pc + INSTRUCTION);
	return branch.effect == AARCH64_BRANCH &&
	       aarch64_decode(image, pc + 2 * INSTRUCTION).effect == AARCH64_JUMP &&
	       (aarch64_word_at(image, branch.destination) == X0_TO_X9 ||
		aarch64_word_at(image, branch.destination + INSTRUCTION) == X0_TO_X9);
}

/* Boost.Context's make_fcontext returns, and the _exit(0) that a fiber returns to comes next. */
bool arch_is_fiber_end(const struct image *image, uint64_t pc)
{
	return aarch64_word_at(image, pc - INSTRUCTION) == RET &&
	       aarch64_word_at(image, pc) == CLEAR_X0 &&
	       arch_follows_call(image, pc + 2 * INSTRUCTION);
}

bool arch_trampoline_rule(const struct image *image, uint64_t pc, struct rule *rule)
{
	uint64_t start = aarch64_word_at(image, pc) == SVC ? pc - INSTRUCTION : pc;
	if (aarch64_word_at(image, start) == SIGRETURN_TO_X8 &&
	    aarch64_word_at(image, start + INSTRUCTION) == SVC) {
		*rule = signal_frame_rule();
		return true;
	}
	*rule = (struct rule){.kind = RULE_ROOT, .flags = RULE_TRAMPOLINE};
	return is_context_start(image, pc);
}

static bool is_program_start(struct image *image, uint64_t pc)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(image_elf(image), &header) || pc - header.e_entry > MAX_STARTUP_BYTES)
		return false;
	for (uint64_t at = header.e_entry; at < pc; at += INSTRUCTION)
		if (aarch64_decode(image, at).effect == AARCH64_JUMP)
			return false;
	return aarch64_word_at(image, header.e_entry) == CLEAR_FP ||
	       aarch64_word_at(image, header.e_entry + INSTRUCTION) == CLEAR_FP;
}

/* A wrapper of clone calls the thread's function, and then exit. */
static bool is_thread_start(const struct image *image, uint64_t pc)
{
	for (uint64_t end = pc - 2 * INSTRUCTION; end != pc + MAX_CLONE_GAP; end += INSTRUCTION)
		if (aarch64_word_at(image, end) == EXIT_TO_X8 && arch_follows_call(image, end) &&
		    aarch64_word_at(image, end + INSTRUCTION) == SVC)
			return true;
	return false;
}

struct rule arch_entry_rule(void)
{
	return aarch64_frameless_rule(RULE_GUESSED);
}

bool arch_infer_rule(struct image *image, uint64_t pc, bool is_return_address, struct rule *rule)
{
	if (is_program_start(image, pc) || is_thread_start(image, pc)) {
		*rule = (struct rule){.kind = RULE_ROOT};
		return true;
	}
	return aarch64_infer_rule(image, pc, is_return_address, rule);
}

bool arch_infer_jit_rule(const struct memory *memory, uint64_t pc, struct rule *rule)
{
	uint32_t instruction;
	*rule = aarch64_frameless_rule(RULE_GUESSED);
	return memory_read(memory, pc, &instruction, sizeof instruction) && instruction == RET;
}

/* The call returned 0, and its second argument has become the stack pointer. */
bool arch_is_new_thread(const struct image *image, uint64_t pc, const struct registers *registers)
{
	const uint64_t *values = registers->values;
	if (!registers_has(registers, SYSCALL_NUMBER) || values[SYSCALL_NUMBER] != SYS_clone ||
	    values[0] != 0 || values[1] != values[REGISTER_SP])
		return false;
	for (int back = 0; back < MAX_CLONE_GAP; back += INSTRUCTION)
		if (arch_follows_system_call(image, pc - back))
			return true;
	return false;
}

/* Go saves the link register at the bottom of a frame, and the frame pointer just below. */
struct rule arch_go_rule(int32_t depth)
{
	if (depth == 0)
		return aarch64_frameless_rule(0);
	struct rule rule = {.kind = RULE_SIMPLE, .cfa_base = REGISTER_SP, .cfa_offset = depth};
	rule_save_at(&rule, REGISTER_PC, BASE_CFA, -depth);
	rule_save_at(&rule, REGISTER_FP, BASE_CFA, -depth - WORD);
	return rule;
}
