#include "runtime/hotspot/threads.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/kernel.h"

/* A thread that detaches and attaches again gets another JavaThread, and the old may look sound. */
#define KEPT_NSEC NSEC_PER_SEC

enum { MOST_THREADS = 1 << 16, PAUSE_FACTOR = 50 /* times what a listing took */ };

void hotspot_threads_deinit(struct hotspot_threads *threads)
{
	array_deinit(&threads->addresses);
	map_deinit(&threads->by_inner_id);
	map_deinit(&threads->inner_ids);
}

static void list_addresses(struct hotspot_threads *threads)
{
	const struct hotspot_vm *vm = threads->objects->vm;
	const struct hotspot_layout *layout = &vm->layout;
	threads->addresses.count = 0;
	if (!layout->global.thread_list.size) {
		for (uint64_t thread = hotspot_read(vm, 0, layout->global.first_thread);
		     thread && threads->addresses.count < MOST_THREADS;
		     thread = hotspot_read(vm, thread, layout->thread.next))
			array_push(&threads->addresses, thread);
		return;
	}
	uint64_t list = hotspot_read(vm, 0, layout->global.thread_list);
	uint64_t items = hotspot_read(vm, list, layout->thread_list.items);
	size_t count = hotspot_read(vm, list, layout->thread_list.length);
	count = MIN(count, MOST_THREADS);
	array_reserve(&threads->addresses, count + 1);
	threads->addresses.count = memory_read_some(vm->memory, items, threads->addresses.items,
						    count * sizeof items) /
				   sizeof items;
}

bool hotspot_threads_refresh(struct hotspot_threads *threads)
{
	const struct hotspot_vm *vm = threads->objects->vm;
	int64_t now = kernel_now();
	if (now < threads->due_nsec)
		return false;
	int64_t cpu_before = kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID);
	list_addresses(threads);
	size_t count = threads->addresses.count;
	AUTO_FREE uint64_t *ids = xcalloc(count + 1, sizeof *ids);
	hotspot_read_each(vm, threads->addresses.items, count, vm->layout.thread.os_thread, ids);
	hotspot_read_each(vm, ids, count, vm->layout.thread.id, ids);
	map_deinit(&threads->by_inner_id);
	map_deinit(&threads->inner_ids);
	for (size_t i = 0; i < count; i++)
		map_put(&threads->by_inner_id, ids[i], &threads->addresses.items[i]);
	threads->listed_nsec = now;
	threads->due_nsec =
		now + (kernel_clock_nsec(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * PAUSE_FACTOR;
	return true;
}

pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread)
{
	uint64_t os_thread = thread ? hotspot_read(vm, thread, vm->layout.thread.os_thread) : 0;
	return os_thread ? (pid_t)hotspot_read(vm, os_thread, vm->layout.thread.id) : 0;
}

static uint64_t recall(const struct hotspot_threads *threads, pid_t inner_id)
{
	const uint64_t *thread = map_get(&threads->by_inner_id, (uint64_t)inner_id);
	return thread && hotspot_thread_id(threads->objects->vm, *thread) == inner_id ? *thread : 0;
}

uint64_t hotspot_threads_find(struct hotspot_threads *threads, pid_t tid)
{
	if (kernel_now() - threads->listed_nsec > KEPT_NSEC)
		hotspot_threads_refresh(threads);
	pid_t inner_id = (pid_t)(intptr_t)map_get(&threads->inner_ids, (uint64_t)tid)
				 ?: threads->objects->vm->runtime->inner_id(tid);
	if (inner_id <= 0)
		return 0;
	map_put(&threads->inner_ids, (uint64_t)tid, (void *)(intptr_t)inner_id);
	uint64_t thread = recall(threads, inner_id);
	return thread ?: hotspot_threads_refresh(threads) ? recall(threads, inner_id) : 0;
}

static uint64_t thread_named_by(struct hotspot_objects *objects, uint64_t object)
{
	return hotspot_read_word(objects->vm,
				 hotspot_field_address(objects, object, JAVA_THREAD_ADDRESS));
}

uint64_t hotspot_thread_object(struct hotspot_objects *objects, uint64_t thread)
{
	uint64_t object =
		thread ? hotspot_root(objects, thread, objects->vm->layout.thread.object) : 0;
	return thread_named_by(objects, object) == thread ? object : 0;
}

uint64_t hotspot_thread_of_object(struct hotspot_objects *objects, uint64_t object)
{
	uint64_t thread = thread_named_by(objects, object);
	return hotspot_thread_object(objects, thread) ? thread : 0;
}
