#include "base/macros.h"
#include "unwind/x86_decode.h"
#include "unwind/x86_infer.h"

#include <gelf.h>
#include <string.h>
#include <sys/ucontext.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define INT3 "\xcc"
#define SYSCALL "\x0f\x05"
#define CLEAR_EBP "\x31\xed"
#define CLEAR_RBP "\x48\x31\xed"
#define SP_TO_RDI "\x48\x89\xe7"
#define SIGRETURN_TO_RAX "\x48\xc7\xc0\x0f\x00\x00\x00"
#define CLONE_TO_EAX "\xb8\x38\x00\x00\x00"
#define RBX_TO_SP "\x48\x89\xdc"
#define LOAD_RDI "\x48\x8b\x3c\x24"
#define CLEAR_RDI "\x48\x31\xff"
#define HLT "\xf4"

#define LENGTH(literal) (sizeof(literal) - 1)
#define HAS_CODE(image, address, literal) has_code(image, address, literal, LENGTH(literal))

enum { RAX = 0, WORD = 8, MAX_CALL_LENGTH = 7, MAX_STARTUP_BYTES = 128, MAX_CLONE_GAP = 16 };

static bool has_code(const struct image *image, uint64_t address, const char *code, size_t length)
{
	size_t size;
	const uint8_t *bytes = image_bytes_at(image, address, &size);
	return bytes && size >= length && memcmp(bytes, code, length) == 0;
}

static uint64_t skip_endbr(const struct image *image, uint64_t address)
{
	return HAS_CODE(image, address, ENDBR64) ? address + LENGTH(ENDBR64) : address;
}

static bool decode_at(const struct image *image, uint64_t address,
		      struct x86_instruction *instruction)
{
	size_t size;
	const uint8_t *code = image_bytes_at(image, address, &size);
	return code && x86_decode(code, size, instruction);
}

uint64_t arch_strip_pac(uint64_t address)
{
	return address;
}

/*
 * Code cannot be decoded backwards, so each length of a call is tried, the least ambiguous first.
 */
struct jump_destination arch_callee(const struct image *image, uint64_t return_address)
{
	static const unsigned lengths[] = {5, 6, 2, 3, 4, MAX_CALL_LENGTH};
	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		struct x86_instruction call;
		if (!decode_at(image, return_address - lengths[i], &call) ||
		    call.effect != X86_CALL || call.length != lengths[i])
			continue;
		uint64_t address = return_address + call.operand;
		size_t size;
		if (call.target == X86_COMPUTED)
			return (struct jump_destination){GOES_ANYWHERE, 0};
		if (call.target == X86_THROUGH_POINTER)
			return (struct jump_destination){GOES_THROUGH_POINTER, address};
		if (image_bytes_at(image, address, &size))
			return (struct jump_destination){GOES_TO_ADDRESS, address};
	}
	return (struct jump_destination){GOES_NOWHERE_ELSE, 0};
}

bool arch_follows_call(const struct image *image, uint64_t pc)
{
	return arch_callee(image, pc).kind != GOES_NOWHERE_ELSE;
}

bool arch_follows_padding(const struct image *image, uint64_t pc)
{
	return HAS_CODE(image, pc - LENGTH(INT3), INT3);
}

bool arch_follows_system_call(const struct image *image, uint64_t pc)
{
	return HAS_CODE(image, pc - LENGTH(SYSCALL), SYSCALL);
}

/* Once the handler has returned, the stack pointer points at a ucontext_t. */
static struct rule signal_frame_rule(void)
{
	static const uint8_t slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
	struct rule rule = {
		.kind = RULE_SIMPLE,
		.flags = RULE_TRAMPOLINE | RULE_CALLER_INTERRUPTED | RULE_MAY_SWITCH_STACKS,
		.cfa_base = REGISTER_SP,
	};
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		rule_save_at(&rule, number, REGISTER_SP,
			     (int32_t)offsetof(ucontext_t, uc_mcontext.gregs) +
				     slots[number] * WORD);
	return rule;
}

/* The end of Boost.Context's make_fcontext, to which a fiber returns: _exit(0), and a halt. */
bool arch_is_fiber_end(const struct image *image, uint64_t pc)
{
	pc = skip_endbr(image, pc);
	struct x86_instruction call;
	uint64_t call_at = pc + LENGTH(CLEAR_RDI);
	return HAS_CODE(image, pc, CLEAR_RDI) && decode_at(image, call_at, &call) &&
	       call.effect == X86_CALL && HAS_CODE(image, call_at + call.length, HLT);
}

bool arch_trampoline_rule(const struct image *image, uint64_t pc, struct rule *rule)
{
	if (HAS_CODE(image, pc, SIGRETURN_TO_RAX SYSCALL) ||
	    HAS_CODE(image, pc - LENGTH(SIGRETURN_TO_RAX), SIGRETURN_TO_RAX SYSCALL)) {
		*rule = signal_frame_rule();
		return true;
	}
	/* glibc's __start_context, to which a function started by makecontext returns. */
	*rule = (struct rule){.kind = RULE_ROOT, .flags = RULE_TRAMPOLINE};
	return HAS_CODE(image, skip_endbr(image, pc), RBX_TO_SP LOAD_RDI);
}

/* True if the code runs from `start` to `pc` without a branch. */
static bool runs_straight(const struct image *image, uint64_t start, uint64_t pc, uint64_t limit)
{
	struct x86_instruction instruction;
	if (pc - start > limit)
		return false;
	for (; start < pc && decode_at(image, start, &instruction); start += instruction.length)
		if (instruction.effect == X86_JUMP || instruction.effect == X86_RETURN ||
		    instruction.effect == X86_TRAP)
			return false;
	return start == pc;
}

/* A library's entry point may be arbitrary. A program's clears rbp or reads the initial stack. */
static bool is_program_start(struct image *image, uint64_t pc)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(image_elf(image), &header))
		return false;
	uint64_t first = skip_endbr(image, header.e_entry);
	return (HAS_CODE(image, first, CLEAR_EBP) || HAS_CODE(image, first, CLEAR_RBP) ||
		HAS_CODE(image, first, SP_TO_RDI)) &&
	       runs_straight(image, header.e_entry, pc, MAX_STARTUP_BYTES);
}

/*
 * A wrapper of clone tests the result of its system call, and in the new thread clears the frame
 * pointer. Returns where it does that, if `pc` is in the part after the system call; else 0.
 */
static uint64_t find_thread_start(const struct image *image, uint64_t pc)
{
	for (uint64_t test = pc; pc - test < 2 * MAX_CLONE_GAP; test--) {
		if (!HAS_CODE(image, test - LENGTH(SYSCALL), SYSCALL "\x85\xc0") &&
		    !HAS_CODE(image, test - LENGTH(SYSCALL), SYSCALL "\x48\x85\xc0"))
			continue;
		for (uint64_t start = test; start < test + MAX_CLONE_GAP; start++)
			if (HAS_CODE(image, start, CLEAR_EBP))
				return start;
	}
	return 0;
}

bool arch_is_new_thread(const struct image *image, uint64_t pc, const struct registers *registers)
{
	if (!registers_has(registers, RAX) || registers->values[RAX] != 0)
		return false;
	return HAS_CODE(image, pc - LENGTH(CLONE_TO_EAX SYSCALL), CLONE_TO_EAX SYSCALL) ||
	       pc < find_thread_start(image, pc);
}

struct rule arch_entry_rule(void)
{
	return x86_rule_at_depth(0, RULE_GUESSED);
}

bool arch_infer_rule(struct image *image, uint64_t pc, bool is_return_address, struct rule *rule)
{
	uint64_t thread_start = find_thread_start(image, pc);
	if (is_program_start(image, pc) ||
	    (thread_start && runs_straight(image, thread_start, pc, MAX_CLONE_GAP))) {
		*rule = (struct rule){.kind = RULE_ROOT};
		return true;
	}
	return x86_infer_rule(image, pc, is_return_address, rule);
}

bool arch_infer_jit_rule(const struct memory *memory, uint64_t pc, struct rule *rule)
{
	uint8_t code[X86_MAX_LENGTH];
	struct x86_instruction next;
	if (!x86_decode(code, memory_read_some(memory, pc, code, sizeof code), &next))
		return false;
	bool has_pushed = next.effect == X86_FP_FROM_SP && next.operand == 0;
	*rule = x86_rule_at_depth(has_pushed ? WORD : 0, RULE_GUESSED);
	return has_pushed || next.effect == X86_PUSH_FP || next.effect == X86_RETURN;
}

struct rule arch_go_rule(int32_t depth)
{
	struct rule rule = x86_rule_at_depth(depth, 0);
	if (depth > 0)
		rule_save_at(&rule, REGISTER_FP, BASE_CFA, -2 * WORD);
	return rule;
}

/* A call pushes its return address, so no leaf's caller has to be looked for among these. */
void arch_list_calls(const struct image *image, uint64_t entry, return_list *returns)
{
	(void)image, (void)entry, (void)returns;
}
