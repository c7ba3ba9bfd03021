#include "model/waits_on.h"

#include "base/macros.h"
#include "base/text.h"

bool wait_is_for_lock(const char *waits_on)
{
	static const char *const kinds[] = {"mutex", "rwlock",	  "futex", "condition", "file lock",
					    "GIL",   "Condition", "Lock",  "RLock"};
	return starts_with_any(waits_on, kinds, COUNT_OF(kinds));
}
