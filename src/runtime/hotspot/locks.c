#include "runtime/hotspot/locks.h"

#include "base/alloc.h"
#include "base/cleanup.h"

enum { MOST_PARKED = 1 << 16, MOST_STACKED_LOCKS = 16, MOST_SPECIAL_OWNER = 2 };

static const char monitor_kind[] = "monitor", wait_kind[] = "notify of", join_kind[] = "thread",
		  lock_kind[] = "lock", park_kind[] = "park on";

void hotspot_locks_deinit(struct hotspot_locks *locks)
{
	map_deinit(&locks->parked);
}

/* The tables give the member no type. It became a handle when a thread's object did. */
static uint64_t object_of_monitor(const struct hotspot_objects *objects, uint64_t monitor)
{
	struct hotspot_field field = objects->vm->layout.monitor.object;
	field.is_handle = objects->vm->layout.thread.object.is_handle;
	return hotspot_root(objects, monitor, field);
}

/* Objects move, so a lock goes by its class. A static method locks the class itself. */
static void name_after(const struct hotspot_objects *objects, uint64_t object,
		       struct runtime_lock *lock)
{
	const struct hotspot_vm *vm = objects->vm;
	AUTO_FREE char *class = hotspot_class_name(vm, hotspot_klass_of(objects, object));
	AUTO_FREE char *mirrored = NULL;
	if (class && strcmp(class, "java.lang.Class") == 0) {
		uint64_t offset = hotspot_read(vm, 0, vm->layout.global.mirror_klass);
		mirrored = hotspot_class_name(vm, hotspot_read_word(vm, object + offset));
	}
	const char *name = mirrored ?: class ?: "", *dot = strrchr(name, '.');
	snprintf(lock->name, sizeof lock->name, "%s%s", dot ? dot + 1 : name,
		 mirrored ? ".class" : "");
}

static void describe_wait(struct hotspot_objects *objects, uint64_t monitor,
			  struct runtime_lock *lock)
{
	uint64_t object = object_of_monitor(objects, monitor);
	uint64_t joined = hotspot_thread_of_object(objects, object);
	*lock = (struct runtime_lock){
		.kind = joined ? join_kind : wait_kind, .address = monitor, .has_holder = joined};
	name_after(objects, object, lock);
}

/* Latches and semaphores have the field of an owner too, and never set it. */
static bool describe_park(struct hotspot_locks *locks, uint64_t thread, struct runtime_lock *lock)
{
	struct hotspot_objects *objects = locks->threads->objects;
	uint64_t blocker = hotspot_referent(objects, hotspot_thread_object(objects, thread),
					    JAVA_THREAD_BLOCKER);
	if (!blocker)
		return false;
	name_after(objects, blocker, lock);
	lock->has_holder = starts_with(lock->name, "Reentrant") ||
			   hotspot_referent(objects, blocker, JAVA_LOCK_OWNER);
	lock->kind = lock->has_holder ? lock_kind : park_kind;
	lock->address = blocker;
	lock->detail = thread;
	char *inner = strrchr(lock->name, '$');
	if (inner && ends_with(inner, "Sync"))
		*inner = '\0';
	if (locks->parked.count >= MOST_PARKED)
		map_deinit(&locks->parked);
	map_put(&locks->parked, thread, (void *)blocker);
	return true;
}

bool hotspot_locks_identify(struct hotspot_locks *locks, pid_t tid, struct runtime_lock *lock)
{
	struct hotspot_objects *objects = locks->threads->objects;
	const struct hotspot_vm *vm = objects->vm;
	uint64_t thread = hotspot_threads_find(locks->threads, tid), monitor;
	if (!thread)
		return false;
	if ((monitor = hotspot_read(vm, thread, vm->layout.thread.pending_monitor))) {
		*lock = (struct runtime_lock){monitor_kind, monitor, .has_holder = true,
					      .never_gives_up = true};
		name_after(objects, object_of_monitor(objects, monitor), lock);
	} else if ((monitor = hotspot_read(vm, thread, vm->layout.thread.waiting_monitor))) {
		describe_wait(objects, monitor, lock);
	} else {
		return describe_park(locks, thread, lock);
	}
	return true;
}

static uint64_t *read_of_each_thread(const struct hotspot_threads *threads,
				     struct hotspot_field field)
{
	uint64_t *values = xcalloc(threads->addresses.count + 1, sizeof *values);
	hotspot_read_each(threads->objects->vm, threads->addresses.items, threads->addresses.count,
			  field, values);
	return values;
}

/* A lock that was taken before anyone else wanted it is a record on its owner's stack. */
static uint64_t thread_with_record(const struct hotspot_threads *threads, uint64_t record)
{
	const struct hotspot_layout *layout = &threads->objects->vm->layout;
	AUTO_FREE uint64_t *bases = read_of_each_thread(threads, layout->thread.stack_base);
	AUTO_FREE uint64_t *sizes = read_of_each_thread(threads, layout->thread.stack_size);
	for (size_t i = 0; i < threads->addresses.count; i++)
		if (record < bases[i] && bases[i] - record <= sizes[i])
			return threads->addresses.items[i];
	return 0;
}

/* From 21, it can also be an entry of the owner's lock stack, whose top is an offset. */
static uint64_t thread_with_entry(const struct hotspot_threads *threads, uint64_t object)
{
	const struct hotspot_vm *vm = threads->objects->vm;
	struct hotspot_field top = vm->layout.lock_stack.top;
	top.offset += vm->layout.thread.lock_stack.offset;
	uint64_t base = vm->layout.thread.lock_stack.offset + vm->layout.lock_stack.base.offset;
	AUTO_FREE uint64_t *tops = read_of_each_thread(threads, top);
	for (size_t i = 0; object && i < threads->addresses.count; i++) {
		uint64_t thread = threads->addresses.items[i];
		if (tops[i] - base > MOST_STACKED_LOCKS * sizeof object)
			continue;
		for (uint64_t entry = base; entry < tops[i]; entry += sizeof object)
			if (hotspot_read_word(vm, thread + entry) == object)
				return thread;
	}
	return 0;
}

/* From 24 the owner is an id, which a virtual thread lends to its carrier. */
static uint64_t thread_with_id(struct hotspot_locks *locks, uint64_t id)
{
	const struct hotspot_threads *threads = locks->threads;
	const struct hotspot_vm *vm = threads->objects->vm;
	AUTO_FREE uint64_t *ids = read_of_each_thread(threads, vm->layout.thread.owner_id);
	for (size_t i = 0; i < threads->addresses.count; i++)
		if (ids[i] == id)
			return threads->addresses.items[i];
	return 0;
}

static uint64_t find_owner(struct hotspot_locks *locks, uint64_t monitor, uint64_t owner)
{
	const struct hotspot_threads *threads = locks->threads;
	const struct hotspot_vm *vm = threads->objects->vm;
	if (owner == vm->layout.constant.anonymous_owner.offset) {
		uint64_t record = hotspot_read(vm, monitor, vm->layout.monitor.stack_locker);
		return record ? thread_with_record(threads, record)
			      : thread_with_entry(threads,
						  object_of_monitor(threads->objects, monitor));
	}
	if (owner <= MOST_SPECIAL_OWNER)
		return 0;
	if (vm->layout.thread.owner_id.size)
		return thread_with_id(locks, owner);
	array_for_each (thread, &threads->addresses)
		if (*thread == owner)
			return owner;
	return thread_with_record(threads, owner);
}

static uint64_t owner_of_monitor(struct hotspot_locks *locks, uint64_t monitor)
{
	const struct hotspot_vm *vm = locks->threads->objects->vm;
	uint64_t owner = hotspot_read(vm, monitor, vm->layout.monitor.owner);
	if (!owner)
		return 0;
	uint64_t thread = find_owner(locks, monitor, owner);
	if (!thread && hotspot_threads_refresh(locks->threads))
		thread = find_owner(locks, monitor, owner);
	return thread;
}

/* The lock may have moved, so it is found through its latest waiter, while that still waits. */
static uint64_t owner_of_lock(struct hotspot_locks *locks, const struct runtime_lock *lock)
{
	struct hotspot_objects *objects = locks->threads->objects;
	if ((uint64_t)map_get(&locks->parked, lock->detail) != lock->address)
		return 0;
	uint64_t blocker = hotspot_referent(objects, hotspot_thread_object(objects, lock->detail),
					    JAVA_THREAD_BLOCKER);
	return hotspot_thread_of_object(objects,
					hotspot_referent(objects, blocker, JAVA_LOCK_OWNER));
}

pid_t hotspot_locks_holder(struct hotspot_locks *locks, const struct runtime_lock *lock)
{
	struct hotspot_objects *objects = locks->threads->objects;
	uint64_t thread;
	if (lock->kind == monitor_kind)
		thread = owner_of_monitor(locks, lock->address);
	else if (lock->kind == join_kind)
		thread = hotspot_thread_of_object(objects,
						  object_of_monitor(objects, lock->address));
	else
		thread = owner_of_lock(locks, lock);
	return hotspot_thread_id(objects->vm, thread);
}
