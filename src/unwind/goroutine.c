#include "unwind/goroutine.h"

#include "base/macros.h"

enum {
	M_WORDS_SEARCHED = 48,
	M_WORDS_WITH_VDSO_SP = 256,
	NEAR_BYTES = 64, /* the functions that switch stacks have small frames */
};

/* The start of the runtime's g, from 1.18 to 1.27. */
struct g_prefix {
	uint64_t stack_low, stack_high, guards[2], panic, defer;
	uint64_t m;
	struct {
		uint64_t sp, pc, g, context;
		uint64_t link[2]; /* older versions have a word, which is 0, before it */
	} saved;
};

static bool read_g(const struct memory *memory, uint64_t address, struct g_prefix *g)
{
	return address && address % sizeof address == 0 &&
	       memory_read(memory, address, g, sizeof *g);
}

static bool is_on_stack(const struct g_prefix *g, uint64_t sp)
{
	return g->stack_low <= sp && sp < g->stack_high;
}

/* m starts with g0. Its curg moves between versions, but is the one other g that points back. */
bool goroutine_registers(const struct memory *memory, uint64_t g, uint64_t system_sp,
			 struct registers *registers)
{
	struct g_prefix own, system, user;
	uint64_t m[M_WORDS_SEARCHED];
	if (!read_g(memory, g, &own) || !memory_read(memory, own.m, m, sizeof m) ||
	    !read_g(memory, m[0], &system) || system.m != own.m || !is_on_stack(&system, system_sp))
		return false;
	for (size_t i = 1; i < COUNT_OF(m); i++) {
		if (m[i] == m[0] || !read_g(memory, m[i], &user) || user.m != own.m ||
		    user.saved.g != m[i] || !is_on_stack(&user, user.saved.sp))
			continue;
		*registers = (struct registers){0};
		registers_set(registers, REGISTER_SP, user.saved.sp);
		registers_set(registers, REGISTER_PC, user.saved.pc);
#if defined(__aarch64__)
		registers_set(registers, REGISTER_LR, user.saved.link[0] ?: user.saved.link[1]);
#endif
		return true;
	}
	return false;
}

static bool is_near(uint64_t sp, uint64_t frame_record)
{
	return sp - frame_record + NEAR_BYTES <= 2 * NEAR_BYTES;
}

/* Until it is back, the runtime keeps the SP that it left: in m's vdsoSP, or as g's saved SP. */
bool goroutine_has_gone_on(const struct memory *memory, uint64_t g, uint64_t sp,
			   uint64_t frame_record)
{
	struct g_prefix own;
	uint64_t m[M_WORDS_WITH_VDSO_SP];
	if (!read_g(memory, g, &own) || own.saved.g != g)
		return false;
	size_t count = memory_read_some(memory, own.m, m, sizeof m) / sizeof *m;
	if (count == 0)
		return true;
	if (m[0] != g && is_on_stack(&own, sp))
		return false;
	for (size_t i = 0; i < count; i++)
		if (is_near(m[i], frame_record))
			return false;
	struct registers saved;
	return !goroutine_registers(memory, g, sp, &saved) ||
	       !is_near(saved.values[REGISTER_SP], frame_record);
}
