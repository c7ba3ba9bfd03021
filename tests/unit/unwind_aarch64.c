/* Frames written in assembly, and rules inferred from the C library against its own tables. */
#include "unit.h"
#include "unwind_fixture.h"

#include "unwind/aarch64_infer.h"
#include "unwind/cfi.h"

#include <stdlib.h>

/* Each calls its argument, with its own SP and a PC of its own. */
typedef void callback(uint64_t sp, uint64_t pc);
typedef void frame_function(callback *callee);
frame_function with_no_table, with_large_frame, with_fixed_frame, calling_with_alloca,
	calling_leaf_once, calling_leaf_twice, calling_leaf_by_tail_call, calling_leaf;

#define FUNCTION(name, body)                                                                       \
	__asm__(".pushsection .text\n.globl " #name "\n" #name ":\n" body "\n.popsection")
#define WITH_TABLE(name, body) FUNCTION(name, ".cfi_startproc\n" body "\n.cfi_endproc")
#define ENTER                                                                                      \
	"stp x29, x30, [sp, -16]!; mov x29, sp; .cfi_def_cfa x29, 16; .cfi_offset x29, -16; "      \
	".cfi_offset x30, -8;"
#define LEAVE "mov sp, x29; ldp x29, x30, [sp], 16; ret"
#define CALL_BACK "mov x2, x0; mov x0, sp; adr x1, 9f; blr x2; 9:"

FUNCTION(with_no_table, "sub sp, sp, 64; stp x19, x30, [sp, 32];" CALL_BACK
			"cbz x0, 1f; nop; 1: ldp x19, x30, [sp, 32]; add sp, sp, 64; ret");
FUNCTION(with_large_frame,
	 "mov x12, 0x1010; movk x12, 1, lsl 16; sub sp, sp, x12; str x30, [sp];" CALL_BACK
	 "ldr x30, [sp]; mov x12, 0x1010; movk x12, 1, lsl 16; add sp, sp, x12; ret");
WITH_TABLE(with_fixed_frame, ENTER "sub sp, sp, 48;" CALL_BACK LEAVE);
WITH_TABLE(with_alloca, ENTER "mov x1, 4096; sub sp, sp, x1;" CALL_BACK LEAVE);
WITH_TABLE(calling_with_alloca, ENTER "bl with_alloca;" LEAVE);

/* The callee is told of a PC at which the leaf has no frame, and returns to the leaf's caller. */
WITH_TABLE(leaf, "mov x2, x0; mov x0, sp; adr x1, 1f; 1: br x2");
WITH_TABLE(jumping_to_leaf, "b leaf");
WITH_TABLE(do_nothing, "ret");
WITH_TABLE(calling_leaf, ENTER "sub sp, sp, 32; bl do_nothing; bl leaf;" LEAVE);
WITH_TABLE(in_two_places, ENTER "cbz x0, 1f; bl leaf; b 2f; 1: bl leaf; 2:" LEAVE);
WITH_TABLE(by_tail_call, ENTER "bl jumping_to_leaf;" LEAVE);
WITH_TABLE(calling_leaf_once, ENTER "bl calling_leaf;" LEAVE);
WITH_TABLE(calling_leaf_twice, ENTER "bl in_two_places;" LEAVE);
WITH_TABLE(calling_leaf_by_tail_call, ENTER "bl by_tail_call;" LEAVE);

static struct fixture fixture;

/* Shows the walk only what a waiting thread would. */
static void walk_as_waiting(uint64_t sp, uint64_t pc)
{
	struct walk_input waiting = {
		.tid = fixture.process.tid, .memory = &fixture.process.memory, .held = true};
	registers_set(&waiting.registers, REGISTER_SP, sp);
	registers_set(&waiting.registers, REGISTER_PC, pc);
	unwind(fixture.space, &waiting, &fixture.walk);
}

/* Returns how many frames lie above that of this function, or 0 if the root was not reached. */
static OWN_FRAME size_t frames_above(frame_function *function)
{
	frame_function *volatile indirect = function;
	indirect(walk_as_waiting);
	for (size_t i = 1; fixture.walk.end == WALK_ROOT && i < fixture.walk.frames.count; i++)
		if (fixture_address(&fixture, i) + 1 == (uintptr_t)__builtin_return_address(0))
			return i - 1;
	return 0;
}

START_TEST(code_without_a_table_is_read)
{
	fixture_init(&fixture);
	ck_assert_uint_eq(frames_above(with_no_table), 1);
	ck_assert_uint_eq(frames_above(with_large_frame), 1);
	fixture_deinit(&fixture);
}

START_TEST(a_waiting_frame_pointer_is_recovered)
{
	fixture_init(&fixture);
	ck_assert_uint_eq(frames_above(with_fixed_frame), 1);
	ck_assert(fixture.walk.recovered_register);
	ck_assert_uint_eq(frames_above(calling_with_alloca), 2);
	fixture_deinit(&fixture);
}

START_TEST(a_waiting_link_register_is_recovered)
{
	fixture_init(&fixture);
	ck_assert_uint_eq(frames_above(calling_leaf_once), 3);
	ck_assert_uint_eq(fixture_address(&fixture, 1) + 1, (uintptr_t)calling_leaf + 5 * 4);
	ck_assert_uint_eq(frames_above(calling_leaf_by_tail_call), 3);
	fixture_deinit(&fixture);
}

START_TEST(a_link_register_is_never_guessed)
{
	fixture_init(&fixture);
	frame_function *const unsure[] = {calling_leaf_twice, calling_leaf};
	for (int i = 0; i < 2; i++) {
		frames_above(unsure[i]);
		ck_assert_int_eq(fixture.walk.end, WALK_NEEDS_REGISTERS);
		ck_assert_uint_eq(fixture.walk.frames.count, 1);
	}
	fixture_deinit(&fixture);
}

static struct saved_register saved_pc(const struct rule *rule)
{
	size_t i = 0;
	while (rule->saved[i].number != REGISTER_PC)
		i++;
	return rule->saved[i];
}

/* Only if both cannot be right. Until the first call, a saved link is also still in place. */
static bool rules_conflict(const struct rule *table, const struct rule *inferred, bool has_called)
{
	struct saved_register expected = saved_pc(table), found = saved_pc(inferred);
	if (table->cfa_base == inferred->cfa_base && table->cfa_offset != inferred->cfa_offset)
		return true;
	return expected.is_sum == found.is_sum ? expected.offset != found.offset : has_called;
}

START_TEST(inferred_rules_agree_with_the_tables_of_libc)
{
	fixture_init(&fixture);
	fixture_walk(&fixture);
	const struct code_region *libc = fixture_region(&fixture, (void *)qsort);
	struct cfi cfi = {.image = libc->image};
	unsigned compared = 0, missed = 0, wrong = 0;
	for (uint64_t pc = libc->start - libc->bias; pc < libc->end - libc->bias; pc += 4 * 101) {
		bool has_called = arch_follows_call(libc->image, pc);
		struct rule table, inferred;
		if (!cfi_rule(&cfi, pc - has_called, &table) || table.kind != RULE_SIMPLE)
			continue;
		compared++;
		if (!aarch64_infer_rule(libc->image, pc, has_called, &inferred))
			missed++;
		else
			wrong += rules_conflict(&table, &inferred, has_called);
	}
	cfi_deinit(&cfi);
	ck_assert_uint_gt(compared, 2000);
	ck_assert_uint_lt(missed, compared / 50);
	ck_assert_uint_lt(wrong, compared / 500);
	fixture_deinit(&fixture);
}

UNIT_SUITE(unwind_aarch64, code_without_a_table_is_read, a_waiting_frame_pointer_is_recovered,
	   a_waiting_link_register_is_recovered, a_link_register_is_never_guessed,
	   inferred_rules_agree_with_the_tables_of_libc)
