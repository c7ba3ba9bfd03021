#include "runtime/ruby/gvl.h"

void ruby_gvl_reader_deinit(struct ruby_gvl_reader *reader)
{
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->prefetch);
	array_deinit(&reader->ractors);
}

static struct ruby_memory take_snapshot(struct ruby_gvl_reader *reader, struct ruby_memory live)
{
	snapshot_take(&reader->snapshot, &reader->prefetch, live.memory);
	return (struct ruby_memory){&reader->snapshot.memory, live.vm};
}

pid_t ruby_gvl_any_holder(struct ruby_gvl_reader *reader, struct ruby_memory live)
{
	struct ruby_memory target = take_snapshot(reader, live);
	ruby_list_ractors(target, &reader->ractors);
	uint64_t *holders = reader->ractors.items;
	size_t count = 0;
	array_for_each (ractor, &reader->ractors) {
		holders[count] = ruby_word(target, *ractor + live.vm->ractor.gvl_holder);
		count += holders[count] != 0;
	}
	return count ? ruby_thread_tid(target, holders[reader->turn++ % count]) : 0;
}

pid_t ruby_gvl_holder(struct ruby_gvl_reader *reader, struct ruby_memory live, uint64_t gvl)
{
	struct ruby_memory target = take_snapshot(reader, live);
	return ruby_thread_tid(target, ruby_word(target, gvl));
}

uint64_t ruby_gvl_of(struct ruby_memory target, uint64_t thread)
{
	return ruby_word(target, thread + RUBY_THREAD_RACTOR_AT) + target.vm->ractor.gvl_holder;
}

bool ruby_is_own_futex(struct ruby_memory target, uint64_t thread, uint64_t futex)
{
	enum { CONDITION_SIZE = 48 };
	uint64_t condition =
		ruby_native_thread(target, thread) + target.vm->layout->native.condition;
	return futex - condition < (target.vm->uses_musl ? 2 * CONDITION_SIZE : CONDITION_SIZE);
}

bool ruby_gvl_is_awaited(struct ruby_memory target, uint64_t thread)
{
	uint64_t node = thread + target.vm->layout->thread.ready_node,
		 next = ruby_word(target, node);
	return next != node && ruby_word(target, next + RUBY_LIST_PREVIOUS_AT) == node;
}
