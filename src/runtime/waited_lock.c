#include "runtime/waited_lock.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/variables.h"

#include <inttypes.h>
#include <string.h>

static const char *const futex_words[] = {
	[FUTEX_NONE] = "",	 [FUTEX_PLAIN] = "futex",   [FUTEX_CONDITION] = "condition",
	[FUTEX_MUTEX] = "mutex", [FUTEX_RWLOCK] = "rwlock", [FUTEX_THREAD] = "thread",
};

/* A runtime comes first, since it may build its locks from glibc's. */
bool waited_lock_identify(struct waited_lock *lock, const struct lock_context *context, pid_t tid,
			  const struct blocked_call *call)
{
	*lock = (struct waited_lock){.futex = futex_lock_identify(context->memory, call)};
	if (lock->futex.kind == FUTEX_NONE)
		return false;
	struct futex_wait wait = {tid, call->arguments[0], call->sp};
	for (size_t place = 0; place < runtime_set_size(context->runtimes); place++) {
		struct runtime *runtime = runtime_set_at(context->runtimes, place);
		struct runtime_lock found = {0};
		if (runtime && runtime->ops->waited_lock &&
		    runtime->ops->waited_lock(runtime, &wait, &found)) {
			lock->of_runtime = found;
			lock->runtime_place = place;
			break;
		}
	}
	return true;
}

struct lock_holder waited_lock_holder(const struct waited_lock *lock,
				      const struct lock_context *context)
{
	struct lock_owner owner = {.has_sleepers = true};
	struct runtime *runtime = runtime_set_at(context->runtimes, lock->runtime_place);
	if (!lock->of_runtime.kind)
		owner = futex_lock_owner(context->memory, lock->futex);
	else if (runtime && lock->of_runtime.has_holder)
		owner.inner_tid = runtime->ops->lock_holder(runtime, &lock->of_runtime);
	return (struct lock_holder){
		owner.inner_tid ? runtime_set_outer_id(context->runtimes, owner.inner_tid) : 0,
		owner};
}

static char *name_by_address(const struct lock_context *context, const char *kind, uint64_t address)
{
	const struct code_region *regions;
	size_t count = address_space_regions(context->space, &regions);
	for (const struct code_region *region = regions; region < regions + count; region++) {
		AUTO_FREE char *name = variable_name(region->image, address - region->bias);
		if (name)
			return xasprintf("%s %s", kind, name);
	}
	return xasprintf("%s 0x%" PRIx64, kind, address);
}

static const char *kind_of(const struct waited_lock *lock)
{
	return lock->of_runtime.kind ?: futex_words[lock->futex.kind];
}

bool waited_lock_is_thread(const struct waited_lock *lock)
{
	return strcmp(kind_of(lock), futex_words[FUTEX_THREAD]) == 0;
}

char *waited_lock_name(const struct waited_lock *lock, const struct lock_context *context)
{
	const struct runtime_lock *own = &lock->of_runtime;
	const char *kind = kind_of(lock);
	if (waited_lock_is_thread(lock)) {
		pid_t tid = waited_lock_holder(lock, context).tid;
		return tid ? xasprintf("%s %d", kind, tid) : xstrdup(kind);
	}
	if (own->is_global || !waited_lock_address(lock))
		return xstrdup(kind);
	if (*own->name)
		return xasprintf("%s %s", kind, own->name);
	return name_by_address(context, kind, waited_lock_address(lock));
}
