#include "target/pinning.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <sched.h>

bool pin_thread(pthread_t thread, int cpu)
{
	size_t size = CPU_ALLOC_SIZE(cpu + 1);
	AUTO_FREE cpu_set_t *cpus = xcalloc(1, size);
	CPU_SET_S(cpu, size, cpus);
	return pthread_setaffinity_np(thread, size, cpus) == 0;
}
