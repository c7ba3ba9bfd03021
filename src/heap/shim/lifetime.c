/* The start and end of the program and its libraries. A sample needs its code to be mapped. */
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
	dlerror(); /* the program must not find one of ours */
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
	/* sprof must see the gap before another library fills it. */
	sender_await(sender_send(&(struct message){.kind = MESSAGE_UNLOADED}));
	return result;
}

/* AddressSanitizer refuses to start behind another library, though forwarding to it works. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
