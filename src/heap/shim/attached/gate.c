/*
 * The gate of heap/gate.h. sprof copies its section alone, so nothing here may refer to anything
 * outside it: no call, no constant data and no variable.
 */
#include "heap/gate.h"

#include "heap/shim/system.h"

/* With the kernel's timer slack, about a fifth of a second. */
enum { MOST_NAPS = NAPS_A_SECOND / 8 };

#define PARAMETER_BYTES 344
#define STUB_COUNT 36
_Static_assert(PARAMETER_BYTES == sizeof(struct gate_parameters) && STUB_COUNT == HOOK_COUNT,
	       "the assembler needs these as plain numbers");
#define QUOTE(text) #text
#define NUMBER(macro) QUOTE(macro)

/* A stub gives its index to gate_pass, and jumps where that says with the caller's registers. */
#if defined(__x86_64__)
#define STUB "pushq $.Lindex; .byte 0xe9; .long 2f - . - 4; int3"
#define ENTRY                                                                                      \
	"push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9\n"                         \
	"leaq 1b(%rip), %rdi; movq 48(%rsp), %rsi; call gate_pass\n"                               \
	"pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi; pop %r11\n"                     \
	"jmp *%rax\n"
#elif defined(__aarch64__)
#define STUB "hint 34 /* bti c */; mov x17, .Lindex; b 2f"
#define ENTRY                                                                                      \
	"stp x29, x30, [sp, -64]!; stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]\n"                   \
	"stp x4, x5, [sp, 48]; adr x0, 1b; mov x1, x17; bl gate_pass; mov x16, x0\n"               \
	"ldp x4, x5, [sp, 48]; ldp x2, x3, [sp, 32]; ldp x0, x1, [sp, 16]\n"                       \
	"ldp x29, x30, [sp], 64; br x16\n"
#endif

/* clang-format off */
__asm__(".pushsection " GATE_SECTION ", \"ax\", %progbits\n"
	".balign 16\n"
	".globl sprof_gate\n"
	"sprof_gate:\n"
	"1: .ascii \"" GATE_MAGIC "\"\n"
	".zero " NUMBER(PARAMETER_BYTES) " - (. - 1b)\n"
	".set .Lindex, 0\n"
	".rept " NUMBER(STUB_COUNT) "\n" STUB "\n"
	".set .Lindex, .Lindex + 1\n"
	".endr\n"
	"2: " ENTRY
	".popsection");
/* clang-format on */

INLINE union gate_state load(const union gate_state *state)
{
	return (union gate_state){__atomic_load_n(&state->word, __ATOMIC_ACQUIRE)};
}

/* Only the thread that has claimed the gate calls this, but sprof may write other bytes. */
INLINE void publish(union gate_state *state, enum gate_stage stage, uint64_t result)
{
	union gate_state old = load(state), new = old;
	new.stage = stage;
	new.result = result;
	__atomic_fetch_xor(&state->word, old.word ^ new.word, __ATOMIC_ACQ_REL);
}

INLINE long map_file(const struct gate_parameters *gate, long fd)
{
	long base = map_memory(0, gate->memory_bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);
	if (base < 0)
		return base;
	long data = map_memory(base + gate->data_offset, gate->memory_bytes - gate->data_offset,
			       PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
	return data < 0 ? data : base;
}

/* Returns false once the gate is open, which it is at the latest when the naps are used up. */
INLINE bool keep_waiting(union gate_state *state, int *naps_left)
{
	if (load(state).is_open)
		return false;
	if ((*naps_left)-- > 0)
		nap();
	else
		__atomic_store_n(&state->is_open, true, __ATOMIC_RELEASE);
	return true;
}

INLINE void map_shim(const struct gate_parameters *gate, union gate_state *state, int *naps_left)
{
	long fd = offer_open(gate->file_name), result = fd;
	if (fd >= 0) {
		publish(state, GATE_OFFERED, (uint64_t)fd);
		bool is_filled;
		while (!(is_filled = offer_is_filled(fd, gate->file_bytes)) &&
		       keep_waiting(state, naps_left))
			continue;
		result = is_filled ? map_file(gate, fd) : 0;
		offer_close(fd);
	}
	publish(state,
		result > 0   ? GATE_MAPPED
		: result < 0 ? GATE_FAILED
			     : GATE_UNCLAIMED,
		(uint64_t)(result < 0 ? -result : result / GATE_PAGE));
}

__attribute__((section(GATE_SECTION), cold, noinline)) static void
wait_at_gate(const struct gate_parameters *gate, union gate_state *state)
{
	int naps_left = system_call(SYS_getpid, 0, 0, 0, 0, 0, 0) == gate->pid ? MOST_NAPS : 0;
	if (naps_left && __sync_bool_compare_and_swap(&state->stage, GATE_UNCLAIMED, GATE_CLAIMED))
		map_shim(gate, state, &naps_left);
	while (keep_waiting(state, &naps_left))
		continue;
}

__attribute__((section(GATE_SECTION), used)) static uint64_t
gate_pass(const struct gate_parameters *gate, size_t hook)
{
	union gate_state *state = (union gate_state *)gate->state_address;
	if (!load(state).is_open)
		wait_at_gate(gate, state);
	union gate_state now = load(state);
	if (!now.leads_to_shim)
		return gate->originals[hook];
	const struct hooks *table =
		(const struct hooks *)((uint64_t)now.result * GATE_PAGE + gate->hooks_offset);
	return (uintptr_t)table->wrappers[hook];
}
