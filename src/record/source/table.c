#include "record/source/table.h"

extern const struct source_ops stop_source, perf_source, poll_source, all_threads_source,
	gil_source, snapshot_source, resident_source, heap_source;

const struct source_ops *const source_table[] = {
	&stop_source,	     /* a thread's stack, from a ptrace stop */
	&perf_source,	     /* a running thread's stacks, from perf events */
	&poll_source,	     /* a thread's state from /proc, and its stack by the policy's method */
	&all_threads_source, /* polls every thread at each tick */
	&gil_source,	     /* polls the holders of the GIL at each tick */
	&snapshot_source,    /* polls every thread once, and finds who holds its lock */
	&resident_source,    /* resident memory, and the stacks that grow it */
	&heap_source,	     /* allocations, as the preloaded shim reports them */
	NULL,
};
