/* Wraps dlclose. Samples are flushed first, as unwinding needs their code mapped. */
#include "heap/shim/sender.h"

#include <dlfcn.h>

EXPORT int dlclose(void *library)
{
	sender_flush();
	int result = NEXT(dlclose)(library);
	/* sprof must see the unmapping before another library takes those addresses. */
	sender_await(sender_send(&(struct message){.kind = MESSAGE_LIBRARIES}));
	return result;
}
