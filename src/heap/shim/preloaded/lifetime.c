/* Start-up and exit. Samples are flushed at the end, as unwinding needs the code mapped. */
#include "heap/shim/preloaded/connection.h"
#include "heap/shim/preloaded/next.h"
#include "heap/shim/preloaded/symbols.h"
#include "heap/shim/sender.h"

#include "heap/shim/preloaded/modules.h"

/* Linking to pthread_atfork would bring in a symbol that only glibc has. */
static void watch_forks(void)
{
	typedef void handler(void);
	int (*watch)(handler *, handler *, handler *, void *) =
		modules_find_next("__register_atfork");
	if (!watch)
		watch = modules_find_next("pthread_atfork");
	if (watch)
		watch(NULL, NULL, connection_after_fork, NULL);
}

__attribute__((constructor)) static void start(void)
{
	KEEP_ERRNO;
	next_find();
	watch_forks();
	/* A program that defines malloc itself comes before the shim. */
	if (modules_define_earlier("malloc"))
		sender_send(&(struct message){.kind = MESSAGE_BYPASSED});
	else if (sender_is_recorded())
		symbols_redirect();
}

__attribute__((destructor)) static void finish(void)
{
	/* sprof must see a dlmopen to report it. Only a glibc with _dl_find_object tells of one. */
	if (&_r_debug && (_r_debug.r_version > 1 || !modules_find_next("_dl_find_object")))
		sender_await(sender_send(&(struct message){.kind = MESSAGE_LIBRARIES}));
	sender_flush();
}

/* AddressSanitizer refuses to start unless it is loaded first, though it works after the shim. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
