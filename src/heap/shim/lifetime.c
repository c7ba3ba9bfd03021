/* Start-up, exit and dlclose. Samples are flushed first, as unwinding needs the code mapped. */
#include "heap/shim/next.h"
#include "heap/shim/sampler.h"
#include "heap/shim/sender.h"

#include <dlfcn.h>

static void after_fork(void)
{
	sampler_after_fork();
	sender_after_fork();
}

/* Linking to pthread_atfork would bring in a symbol that only glibc has. */
static void watch_forks(void)
{
	typedef void handler(void);
	int (*watch)(handler *, handler *, handler *, void *) =
		dlsym(RTLD_NEXT, "__register_atfork");
	if (!watch)
		watch = dlsym(RTLD_NEXT, "pthread_atfork");
	if (watch)
		watch(NULL, NULL, after_fork, NULL);
}

__attribute__((constructor)) static void start(void)
{
	KEEP_ERRNO;
	next_find();
	watch_forks();
	if (sender_interval() && next_is_bypassed())
		sender_send(&(struct message){.kind = MESSAGE_BYPASSED});
	dlerror(); /* clears any error that the shim's lookups left */
}

__attribute__((destructor)) static void finish(void)
{
	sender_flush();
}

EXPORT int dlclose(void *library)
{
	next_find();
	sender_flush();
	int result = next.dlclose(library);
	/* sprof must see the unmapping before another library takes those addresses. */
	sender_await(sender_send(&(struct message){.kind = MESSAGE_UNLOADED}));
	return result;
}

/* AddressSanitizer refuses to start unless it is loaded first, though it works after the shim. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
