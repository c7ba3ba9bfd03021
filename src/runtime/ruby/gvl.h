/* The global VM lock. Each ractor has one, which goes by the address of its holder's field. */
#pragma once

#include "runtime/ruby/threads.h"
#include "runtime/snapshot.h"

/* All zeros at first. */
struct ruby_gvl_reader {
	struct snapshot snapshot;
	prefetch_list prefetch;
	ruby_address_list ractors;
	size_t turn;
};

void ruby_gvl_reader_deinit(struct ruby_gvl_reader *reader);

/* These return an id from the process's own pid namespace, or 0. Several holders take turns. */
pid_t ruby_gvl_any_holder(struct ruby_gvl_reader *reader, struct ruby_memory live);
pid_t ruby_gvl_holder(struct ruby_gvl_reader *reader, struct ruby_memory live, uint64_t gvl);

uint64_t ruby_gvl_of(struct ruby_memory target, uint64_t thread);
/*
 * A thread waits on a condition variable of its own, both for its lock and whenever it sleeps. With
 * musl, it has one for each.
 */
bool ruby_is_own_futex(struct ruby_memory target, uint64_t thread, uint64_t futex);
bool ruby_gvl_is_awaited(struct ruby_memory target, uint64_t thread);
