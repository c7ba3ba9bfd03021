#include "core/call.h"

#include <errno.h>
#include <string.h>

#define SVC_INSTRUCTION UINT32_C(0xd4000001)

enum { NUMBER_REGISTER = 8, MOST_CALLS = 1024 };

static bool is_call_at(const struct memory *memory, uint64_t address)
{
	uint32_t instruction;
	return memory_read(memory, address, &instruction, sizeof instruction) &&
	       instruction == SVC_INSTRUCTION;
}

/* By now the kernel has forgotten the call, and rewound one that it would restart (do_signal). */
bool interrupted_call(const struct user_regs_struct *registers, const struct memory *memory,
		      struct blocked_call *call)
{
	if (registers->regs[NUMBER_REGISTER] >= MOST_CALLS)
		return false;
	*call = (struct blocked_call){(long)registers->regs[NUMBER_REGISTER], .sp = registers->sp,
				      .pc = registers->pc};
	memcpy(call->arguments, registers->regs, sizeof call->arguments);
	if (is_call_at(memory, registers->pc))
		return true;
	call->arguments[0] = 0;
	return (int64_t)registers->regs[0] == -EINTR &&
	       is_call_at(memory, registers->pc - sizeof(uint32_t));
}
