/* Ruby's ractors and threads, and which of those a kernel thread runs. */
#pragma once

#include "base/table.h"
#include "runtime/ruby/vm.h"

typedef ARRAY(uint64_t) ruby_address_list;

/* Replaces the list. */
void ruby_list_ractors(struct ruby_memory target, ruby_address_list *ractors);

bool ruby_is_thread(struct ruby_memory target, uint64_t address);
/* The structure with the fields of the layout's `native`, or 0 while it has no kernel thread. */
uint64_t ruby_native_thread(struct ruby_memory target, uint64_t thread);
/* Here all ids are those of the process's own pid namespace. Returns 0 if there is none. */
pid_t ruby_thread_tid(struct ruby_memory target, uint64_t thread);

struct ruby_threads {
	struct ruby_memory live;
	struct table by_tid;
	ruby_address_list ractors;
	bool is_settled; /* the last search met no thread that was still starting */
};

void ruby_threads_init(struct ruby_threads *threads, struct ruby_memory live);
void ruby_threads_deinit(struct ruby_threads *threads);

/* Returns 0 if it runs no Ruby thread. What is known is checked in `memory`. */
uint64_t ruby_threads_find(struct ruby_threads *threads, const struct memory *memory, pid_t tid);
