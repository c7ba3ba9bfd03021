/* Frames written in assembly, so that each has exactly the tables and the layout under test. */
#include "unit.h"
#include "unwind_fixture.h"

#include "base/macros.h"
#include "unwind/x86_decode.h"

#include <string.h>
#include <sys/mman.h>

/* Each calls its argument. */
typedef void frame_function(void (*callee)(void));
frame_function with_expression, with_looping_expression, with_realigned_stack, with_indexed_cfa,
	with_cfa_in_rax, with_no_table, with_rule_to_itself, with_fixed_frame, with_alloca,
	with_stale_frames, calling_with_alloca;

#define FUNCTION(name, body) __asm__(".pushsection .text\n" #name ":\n" body "\n.popsection")
#define WITH_TABLE(name, body) FUNCTION(name, ".cfi_startproc\n" body "\n.cfi_endproc")
#define ENTER                                                                                      \
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp; "                \
	".cfi_def_cfa_register rbp;"
#define LEAVE "leave; .cfi_def_cfa rsp, 8; ret"

/* CFA = rsp + 20 - 4 */
WITH_TABLE(with_expression,
	   "push %rax; .cfi_escape 0x0f, 4, 0x77, 20, 0x34, 0x1c; call *%rdi; pop %rax; ret");
/* DW_OP_skip -3 */
WITH_TABLE(with_looping_expression,
	   "push %rax; .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff; call *%rdi; pop %rax; ret");
/* As GCC does it: CFA = *(rbp - 8), and rbp is saved at rbp. */
WITH_TABLE(with_realigned_stack,
	   "lea 8(%rsp), %r10; and $-64, %rsp; push -8(%r10); push %rbp; mov %rsp, %rbp; push "
	   "%r10; push %rax;"
	   ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06; .cfi_escape 0x10, 6, 2, 0x76, 0;"
	   "call *%rdi; mov -8(%rbp), %r10; leave; lea -8(%r10), %rsp; ret");
/* As OpenSSL does it: CFA = *(rsp + 8 * rbx) + 16 */
WITH_TABLE(with_indexed_cfa,
	   "push %rbx; .cfi_offset rbx, -16; mov %rsp, %rax; push %rax; push $0; mov $1, %ebx;"
	   ".cfi_escape 0x0f, 10, 0x77, 0, 0x73, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 16;"
	   "call *%rdi; add $16, %rsp; pop %rbx; ret");
/* OpenSSL again: its inner functions are known to leave rax alone. */
WITH_TABLE(with_cfa_in_rax, "mov %rsp, %rax; .cfi_def_cfa_register rax; call sparing_rax; ret");
WITH_TABLE(sparing_rax, "call saving_rax; ret");
WITH_TABLE(saving_rax, "push %rax; push %rax; push %rax; .cfi_def_cfa_offset 32; .cfi_offset rax, "
		       "-16; call *%rdi; add $16, %rsp; pop %rax; ret");
FUNCTION(with_no_table, "push %rbp; push %rbx; sub $40, %rsp; xor %ebp, %ebp; call *%rdi; test "
			"%eax, %eax; jz 1f; nop; 1: add $40, %rsp; pop %rbx; pop %rbp; ret");
WITH_TABLE(with_rule_to_itself, "push %rax; .cfi_def_cfa_offset 0; call *%rdi; pop %rax; ret");
WITH_TABLE(with_fixed_frame, ENTER "sub $48, %rsp; call *%rdi;" LEAVE);
WITH_TABLE(with_alloca, ENTER "mov $4096, %eax; sub %rax, %rsp; call *%rdi;" LEAVE);
WITH_TABLE(calling_with_alloca, ENTER "call with_alloca;" LEAVE);

/* An earlier call of with_alloca, from deeper down, leaves records where the second allocates. */
WITH_TABLE(do_nothing, "ret");
WITH_TABLE(with_stale_frames,
	   ENTER "push %rdi; push %rdi; lea do_nothing(%rip), %rdi; call calling_with_alloca; mov "
		 "(%rsp), %rdi; call with_alloca;" LEAVE);

static struct fixture fixture;

static void walk(void)
{
	fixture_walk(&fixture);
}

/* Shows the walk only what a waiting thread would, in the frame that has called this. */
static OWN_FRAME void walk_as_waiting(void)
{
	struct walk_input waiting = {
		.tid = fixture.process.tid, .memory = &fixture.process.memory, .held = true};
	registers_set(&waiting.registers, REGISTER_SP, (uintptr_t)__builtin_dwarf_cfa());
	registers_set(&waiting.registers, REGISTER_PC, (uintptr_t)__builtin_return_address(0));
	unwind(fixture.space, &waiting, &fixture.walk);
}

/* Returns how many frames lie above that of this function, or 0 if the root was not reached. */
static OWN_FRAME size_t frames_above(frame_function *function, void (*callee)(void))
{
	frame_function *volatile indirect = function;
	indirect(callee);
	for (size_t i = 1; fixture.walk.end == WALK_ROOT && i < fixture.walk.frames.count; i++)
		if (fixture_address(&fixture, i) + 1 == (uintptr_t)__builtin_return_address(0))
			return i - 1;
	return 0;
}

START_TEST(common_expressions_become_compact_rules)
{
	fixture_init(&fixture);
	size_t depth = frames_above(with_fixed_frame, walk);
	ck_assert_uint_gt(depth, 0);
	ck_assert_uint_eq(frames_above(with_realigned_stack, walk), depth);
	ck_assert(!fixture.walk.used_libunwind && !fixture.walk.used_frame_pointer);
	ck_assert_uint_eq(frames_above(with_cfa_in_rax, walk), depth + 2);
	ck_assert(!fixture.walk.used_libunwind && !fixture.walk.used_frame_pointer);
	ck_assert_uint_eq(frames_above(with_indexed_cfa, walk), depth);
	ck_assert(!fixture.walk.used_libunwind && !fixture.walk.used_frame_pointer);
	fixture_deinit(&fixture);
}

START_TEST(other_expressions_go_to_libunwind)
{
	fixture_init(&fixture);
	size_t depth = frames_above(with_fixed_frame, walk);
	ck_assert_uint_eq(frames_above(with_expression, walk), depth);
	ck_assert(fixture.walk.used_libunwind && !fixture.walk.used_frame_pointer);
	frames_above(with_looping_expression, walk);
	ck_assert(!fixture.walk.used_libunwind);
	fixture_deinit(&fixture);
}

START_TEST(code_without_a_table_is_read)
{
	fixture_init(&fixture);
	size_t depth = frames_above(with_fixed_frame, walk);
	ck_assert_uint_eq(frames_above(with_no_table, walk), depth);
	ck_assert(fixture.walk.used_frame_pointer);
	fixture_deinit(&fixture);
}

START_TEST(a_frame_that_unwinds_to_itself_ends_the_walk)
{
	fixture_init(&fixture);
	size_t depth = frames_above(with_fixed_frame, walk);
	frames_above(with_rule_to_itself, walk);
	ck_assert_int_eq(fixture.walk.end, WALK_LOST);
	ck_assert_uint_eq(fixture.walk.frames.count, depth);
	fixture_deinit(&fixture);
}

START_TEST(generated_code_goes_by_its_frame_pointer)
{
	static const char code[] =
		"\x55\x48\x89\xe5\xff\xd7\x5d\xc3"; /* enter, call *%rdi, leave */
	void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	fixture_init(&fixture);
	size_t depth = frames_above(with_fixed_frame, walk);
	ck_assert_uint_eq(frames_above(page, walk), depth);
	ck_assert(image_is_jit(fixture.walk.frames.items[depth - 1].image));
	fixture_deinit(&fixture);
}

START_TEST(a_waiting_frame_pointer_is_recovered)
{
	fixture_init(&fixture);
	ck_assert_uint_eq(frames_above(with_fixed_frame, walk_as_waiting), 1);
	ck_assert(fixture.walk.recovered_register);
	ck_assert_uint_eq(frames_above(with_realigned_stack, walk_as_waiting), 1);
	ck_assert_uint_eq(frames_above(calling_with_alloca, walk_as_waiting), 2);
	fixture_deinit(&fixture);
}

START_TEST(stale_frames_are_not_taken_for_callers)
{
	fixture_init(&fixture);
	ck_assert_uint_eq(frames_above(with_stale_frames, walk_as_waiting), 2);

	/* Called through a pointer, it could as well be the callee of any other such call. */
	frames_above(with_alloca, walk_as_waiting);
	ck_assert_int_eq(fixture.walk.end, WALK_NEEDS_REGISTERS);
	ck_assert_uint_eq(fixture.walk.frames.count, 1);
	fixture_deinit(&fixture);
}

#define CODE(literal) literal, sizeof(literal) - 1

START_TEST(instructions_are_decoded)
{
	static const struct {
		const char *bytes;
		size_t length;
		enum x86_effect effect;
		int64_t operand;
	} cases[] = {
		{CODE("\x41\x55"), X86_PUSH, 0}, /* r13 */
		{CODE("\x48\x81\xec\x00\x10\x00\x00"), X86_ADD_TO_SP, -4096},
		{CODE("\x49\x83\xec\x08"), X86_NO_EFFECT, 0}, /* sub from r12 */
		{CODE("\x48\x8d\x65\xd8"), X86_SP_FROM_FP, -40},
		{CODE("\x48\x8b\x6c\x24\x10"), X86_LOAD_FP, 16},
		{CODE("\x48\x29\xc4"), X86_CLOBBER_SP, 0},
		{CODE("\x0f\x84\xfa\xff\xff\xff"), X86_BRANCH, -6},
		{CODE("\xf2\xff\x25\x10\x00\x00\x00"), X86_JUMP, 16},
		{CODE("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"), X86_NO_EFFECT, 0},
		{CODE("\x66\xf7\x47\x02\x01\x00"), X86_NO_EFFECT, 0},
		{CODE("\xc4\xe3\x7d\x18\xc1\x01"), X86_NO_EFFECT, 0},
		{CODE("\x62\xf1\xfe\x48\x6f\x44\x24\x01"), X86_NO_EFFECT, 0},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const uint8_t *bytes = (const uint8_t *)cases[i].bytes;
		struct x86_instruction instruction;
		ck_assert(!x86_decode(bytes, cases[i].length - 1, &instruction));
		ck_assert(x86_decode(bytes, cases[i].length, &instruction));
		ck_assert_uint_eq(instruction.length, cases[i].length);
		ck_assert_int_eq(instruction.effect, cases[i].effect);
		ck_assert_int_eq(instruction.operand, cases[i].operand);
	}
}

UNIT_SUITE(unwind_x86_64, common_expressions_become_compact_rules,
	   other_expressions_go_to_libunwind, code_without_a_table_is_read,
	   a_frame_that_unwinds_to_itself_ends_the_walk, generated_code_goes_by_its_frame_pointer,
	   a_waiting_frame_pointer_is_recovered, stale_frames_are_not_taken_for_callers,
	   instructions_are_decoded)
