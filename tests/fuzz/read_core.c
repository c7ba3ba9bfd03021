/* libFuzzer target. The input is a core file, which is read as by dump --frames mixed --locals. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "core/snapshot.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct checking_sink {
	struct sink sink;
	size_t threads;
};

static bool check_window(struct sink *sink, const struct run *run, const struct window *window,
			 struct error *error)
{
	(void)error;
	size_t threads = CONTAINER_OF(sink, struct checking_sink, sink)->threads;
	if (run->pid <= 0 || window->entries.count != threads)
		abort();
	array_for_each (entry, &window->entries)
		if (entry->count != 1 ||
		    catalog_stack(&run->catalog, entry->activity.stack).depth == 0)
			abort();
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("core", 0);
	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct error error;
	AUTO(core_file_deinit) struct core_file core;
	if (!core_file_open(&core, path, &error))
		return 0;
	static const struct sink_ops ops = {.window = check_window};
	struct checking_sink checker = {{&ops}, core.notes.threads.count};
	struct core_request request = {
		.path = path, .frames = FRAMES_MIXED, .locals = true, .interval_usec = 1000};
	if (!core_snapshot(&core, &request, &checker.sink, &error))
		abort();
	return 0;
}
