#include "record/source/table.h"

extern const struct source_ops locks_source, waits_source, holders_source, stop_source,
	rings_source, perf_source, hold_source, inherited_source, poll_source, tickless_source,
	all_threads_source, gil_source, snapshot_source, tasks_source, loop_blocks_source,
	unseen_tasks_source, resident_source, heap_source, usage_source, throttling_source,
	busy_children_source;

const struct source_ops *const source_table[] = {
	&usage_source,	   /* the kernel's totals, and the CPU time of children that ended unseen */
	&locks_source,	   /* the locks that threads wait for, and their holders */
	&waits_source,	   /* what each waiting thread waits on */
	&stop_source,	   /* a thread's stack, from a ptrace stop */
	&rings_source,	   /* each thread's perf event, within the locked memory that they share */
	&perf_source,	   /* a running thread's stacks, from perf events */
	&hold_source,	   /* a running thread's stack, read from its own CPU */
	&inherited_source, /* brief threads, from perf events that they inherit */
	&poll_source,	   /* a thread's state from /proc, and its stack by the policy's method */
	&tickless_source,  /* sleeps through ticks while no thread switches */
	&all_threads_source,   /* polls every thread at each tick */
	&holders_source,       /* charges waits for locks to the stacks of their holders */
	&gil_source,	       /* polls the holders of the GIL at each tick */
	&snapshot_source,      /* polls every thread once, and finds who holds its lock */
	&tasks_source,	       /* asyncio tasks and goroutines */
	&loop_blocks_source,   /* callbacks that block an event loop */
	&resident_source,      /* resident memory, and the stacks that grow it */
	&heap_source,	       /* allocations, as the shim reports them */
	&throttling_source,    /* cgroups that reach their CPU limit */
	&unseen_tasks_source,  /* suggests --tasks */
	&busy_children_source, /* suggests --children */
	NULL,
};
