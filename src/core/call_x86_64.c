#include "core/call.h"

#include <errno.h>

bool interrupted_call(const struct user_regs_struct *registers, const struct memory *memory,
		      struct system_call *call)
{
	(void)memory;
	*call = arch_decode_call(0, registers);
	bool restarts = call->result <= -ERESTARTSYS && call->result >= -ERESTART_RESTARTBLOCK;
	return call->number >= 0 && call->number <= INT32_MAX &&
	       (restarts || call->result == -EINTR);
}
