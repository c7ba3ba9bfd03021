#include "target/ring_watcher.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "target/pinning.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

struct ring_watcher {
	pthread_t thread;
	ARRAY(struct pollfd) watched; /* the first ends the thread */
	void (*action)(void *context);
	void *context;
};

/* A ring whose owner has exited is readable for ever (perf_poll). */
static bool has_ended(const struct ring_watcher *watcher)
{
	array_for_each (watched, &watcher->watched)
		if (watched->revents & ~POLLIN)
			return true;
	return watcher->watched.items[0].revents != 0;
}

static void *serve(void *argument)
{
	struct ring_watcher *watcher = argument;
	pthread_setname_np(pthread_self(), "watcher");
	for (;;) {
		if (poll(watcher->watched.items, watcher->watched.count, -1) <= 0)
			continue;
		if (has_ended(watcher))
			return NULL;
		watcher->action(watcher->context);
	}
}

static void free_watcher(struct ring_watcher *watcher)
{
	cleanup_close(&watcher->watched.items[0].fd);
	array_deinit(&watcher->watched);
	free(watcher);
}

struct ring_watcher *ring_watcher_create(int cpu, const int *fds, size_t fd_count,
					 void (*action)(void *context), void *context)
{
	struct ring_watcher *watcher = xcalloc(1, sizeof *watcher);
	*watcher = (struct ring_watcher){.action = action, .context = context};
	int end_fd = eventfd(0, EFD_CLOEXEC);
	array_push(&watcher->watched, (struct pollfd){.fd = end_fd, .events = POLLIN});
	for (size_t i = 0; i < fd_count; i++)
		array_push(&watcher->watched, (struct pollfd){.fd = fds[i], .events = POLLIN});
	if (end_fd < 0 || pthread_create(&watcher->thread, NULL, serve, watcher) != 0) {
		free_watcher(watcher);
		return NULL;
	}
	if (pin_thread(watcher->thread, cpu))
		return watcher;
	ring_watcher_destroy(watcher);
	return NULL;
}

void ring_watcher_destroy(struct ring_watcher *watcher)
{
	if (!watcher)
		return;
	/* A real-time thread can keep it off its own CPU for good, but the caller's is free. */
	pin_thread(watcher->thread, sched_getcpu());
	eventfd_write(watcher->watched.items[0].fd, 1);
	pthread_join(watcher->thread, NULL);
	free_watcher(watcher);
}
