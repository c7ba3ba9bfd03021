#include "target/cpu_rings.h"

#include "base/cleanup.h"
#include "target/old_headers.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum { LEAST_RING_BYTES = 128 << 10 };

/* Each has a line "cpuN ...", after the line "cpu ..." of their sum. */
static void list_cpus_in_proc(cpu_ring_list *rings)
{
	AUTO_FREE char *text = procfs_read(NULL, "stat");
	for (char *next = text; next && (next = strstr(next, "\ncpu"));) {
		int cpu = (int)strtol(next + strlen("\ncpu"), &next, 10);
		array_push(rings, (struct cpu_ring){.cpu = cpu, .fd = -1});
	}
}

/* The list is like "0-3,8". It comes first, since /proc/stat is slow on a large machine. */
static void list_cpus(cpu_ring_list *rings)
{
	char text[1024];
	AUTO_CLOSE int fd =
		procfs_open_path("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || !procfs_reread(fd, text, sizeof text)) {
		list_cpus_in_proc(rings);
		return;
	}
	for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
		for (long cpu = first; cpu <= last; cpu++)
			array_push(rings, (struct cpu_ring){.cpu = (int)cpu, .fd = -1});
	}
}

static size_t ring_bytes(const struct ring_sizes *sizes, size_t count)
{
	struct rlimit locked = {0};
	getrlimit(RLIMIT_MEMLOCK, &locked);
	size_t total = sizes->most_bytes_in_all;
	if (geteuid() != 0)
		total = MIN(total, locked.rlim_cur / sizes->locked_memory_divisor);
	size_t bytes = sizes->most_bytes;
	while (bytes > LEAST_RING_BYTES && bytes * count > total)
		bytes /= 2;
	return bytes;
}

static bool open_ring(struct cpu_ring *ring, size_t bytes)
{
	/* Each wake-up would interrupt the target, so there are none unless an event asks. */
	struct perf_event_attr owner = {
		.size = sizeof owner,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = UINT32_MAX,
	};
	ring->fd = kernel_perf_event_open(&owner, getpid(), ring->cpu);
	while (ring->fd >= 0 && !perf_records_init(&ring->records, ring->fd, bytes) &&
	       bytes > LEAST_RING_BYTES)
		bytes /= 2;
	return ring->records.map != NULL;
}

bool cpu_rings_init(cpu_ring_list *rings, const struct ring_sizes *sizes)
{
	*rings = (cpu_ring_list){0};
	list_cpus(rings);
	bool is_open = rings->count > 0;
	array_for_each (ring, rings)
		is_open = is_open && open_ring(ring, ring_bytes(sizes, rings->count));
	if (is_open)
		return true;
	int failure = errno;
	cpu_rings_deinit(rings);
	errno = failure;
	return false;
}

void cpu_rings_deinit(cpu_ring_list *rings)
{
	array_for_each (ring, rings) {
		perf_records_deinit(&ring->records);
		cleanup_close(&ring->fd);
	}
	array_deinit(rings);
}

int cpu_ring_open_event(const struct cpu_ring *ring, struct perf_event_attr event, pid_t tid,
			bool follows_forks)
{
	struct perf_event_attr for_threads = event;
	perf_event_set_inherit_thread(&for_threads);
	AUTO_CLOSE int fd =
		kernel_perf_event_open(follows_forks ? &event : &for_threads, tid, ring->cpu);
	if (fd < 0 && errno == EINVAL && !follows_forks)
		fd = kernel_perf_event_open(&event, tid, ring->cpu);
	if (fd < 0 || kernel_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (void *)(intptr_t)ring->fd) != 0)
		return -1;
	return take_fd(&fd);
}
