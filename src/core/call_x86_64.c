#include "core/call.h"

#include "target/arch.h"

#include <errno.h>
#include <string.h>

bool interrupted_call(const struct user_regs_struct *registers, const struct memory *memory,
		      struct blocked_call *call)
{
	(void)memory;
	struct system_call made = arch_decode_call(0, registers);
	*call = (struct blocked_call){made.number, .sp = registers->rsp, .pc = registers->rip};
	memcpy(call->arguments, made.arguments, sizeof call->arguments);
	bool restarts = made.result <= -ERESTARTSYS && made.result >= -ERESTART_RESTARTBLOCK;
	return made.number >= 0 && made.number <= INT32_MAX && (restarts || made.result == -EINTR);
}
