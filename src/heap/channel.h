/*
 * The shared memory through which the shims of a process tree report to sprof.
 *
 * It is a System V segment that is already marked for removal, so it needs no descriptor and no
 * file, a process can attach it again after an exec, and the kernel frees it when its last user
 * detaches. A process that sprof attaches to, or that cannot reach the segment, makes a channel of
 * its own in a memory file, which its forks share. Any of them can write all of a channel, so sprof
 * trusts none of it.
 *
 * Messages form a ring buffer with many senders and one reader. A ticket is a message's sequence
 * number. A sender takes the ticket `head`, fills that slot and sets its stamp; the collector
 * handles the slot at `tail`, and then advances `tail`.
 */
#pragma once

#include "heap/eventcount.h"
#include "target/registers.h"

/* Holds the channel's key, in decimal. */
#define CHANNEL_VARIABLE "SPROF_HEAP"

enum {
	CHANNEL_SLOTS = 32768,
	CHANNEL_THREAD_COPIES = 128,
	CHANNEL_NATIVE_PROCESSES = 1021,
	THREAD_COPY_STACK_BYTES = 128 * 1024,
	NO_THREAD_COPY = CHANNEL_THREAD_COPIES,
	CACHE_LINE = 64,
};

enum allocator {
	ALLOCATOR_MALLOC,
	ALLOCATOR_CALLOC,
	ALLOCATOR_REALLOC,
	ALLOCATOR_POSIX_MEMALIGN,
	ALLOCATOR_ALIGNED_ALLOC,
	ALLOCATOR_MEMALIGN,
	ALLOCATOR_VALLOC,
	ALLOCATOR_PVALLOC,
	ALLOCATOR_NEW,
	ALLOCATOR_MMAP,
	ALLOCATOR_MREMAP,
	ALLOCATOR_MPROTECT,
	ALLOCATOR_PYTHON,
	ALLOCATOR_PYTHON_UNWATCHED, /* whose reuse cannot be followed */
	ALLOCATOR_PYTHON_REUSE,	    /* from a free list, by code that is not known */
	ALLOCATOR_COUNT,
};

enum message_kind {
	MESSAGE_START,	   /* a program has loaded the shim */
	MESSAGE_BYPASSED,  /* it defines its own malloc, so the shim's is never called */
	MESSAGE_LIBRARIES, /* it waits for sprof to see which it has, as after a dlclose */
	MESSAGE_BLOCK,	   /* a sampled block */
	MESSAGE_FREE,	   /* the end of the block that was sent with `ticket` */
	MESSAGE_MAP,	   /* any anonymous mapping, sampled or not */
	MESSAGE_UNMAP,	   /* the end of whatever was mapped in `old` before `ticket` */
	MESSAGE_REMAP,	   /* both of those; the new mapping is anonymous if the old one was */
	MESSAGE_RESERVE,   /* an anonymous mapping without access */
	MESSAGE_COMMIT,	   /* any range that was made writable, sampled or not */
	MESSAGE_DECOMMIT,  /* any range that lost all access */
	MESSAGE_KIND_COUNT,
};

struct extent {
	uint64_t address;
	uint64_t size;
};

struct message {
	int64_t time_nsec; /* on the monotonic clock */
	uint64_t process;  /* see process_key */
	int32_t tid;	   /* in the sender's pid namespace */
	uint8_t kind;	   /* enum message_kind */
	uint8_t allocator; /* enum allocator */
	uint8_t sampled;
	uint8_t copy;	     /* a sample's index into `copies`, or NO_THREAD_COPY */
	uint8_t in_shutdown; /* of its interpreter */
	uint64_t key;	     /* of the channel; a slow sender may have begun with the one before */
	uint64_t hooks;	     /* the address of its struct hooks */
	struct extent new;
	struct extent old;
	uint64_t ticket;
};

struct channel_slot {
	_Atomic uint64_t stamp; /* the ticket plus one, once the message is whole */
	struct message message;
};

/* A thread's registers and stack at a sampled allocation. */
struct thread_copy {
	struct registers registers;
	uint32_t held; /* the thread waits until the collector is done with the message */
	uint32_t cpu;
	uint32_t stack_size;
	char stack[THREAD_COPY_STACK_BYTES]; /* from the stack pointer up */
};

struct channel {
	/* The low half is a segment's id. The rest is random, since ids are reused. */
	uint64_t key;
	_Atomic uint64_t interval_bytes; /* 0 once the recording has ended */
	bool follows_children;
	int64_t patience_nsec; /* for which sprof may make no progress before it counts as stalled
				*/
	_Atomic uint64_t first_process;
	_Atomic uint64_t dropped;
	/* The head when a sender last timed out. No sender waits until the tail reaches it. */
	_Atomic uint64_t stalled_until;

	_Alignas(CACHE_LINE) _Atomic uint64_t head;
	struct eventcount work;
	_Alignas(CACHE_LINE) _Atomic uint64_t tail;
	struct eventcount progress;

	/* The process that has claimed each thread copy, or 0. The collector releases them. */
	_Alignas(CACHE_LINE) _Atomic uint64_t copy_owners[CHANNEL_THREAD_COPIES];
	/* Processes for which a copy of the stack is enough. Others wait for each sample. */
	_Atomic uint64_t native_processes[CHANNEL_NATIVE_PROCESSES];

	struct channel_slot slots[CHANNEL_SLOTS];
	struct thread_copy copies[CHANNEL_THREAD_COPIES];
};

/* Identifies a process by the inode of its pid namespace (0 if unknown) and its pid there. */
static inline uint64_t process_key(uint32_t pid_namespace, pid_t pid)
{
	return (uint64_t)pid_namespace << 32 | (uint32_t)pid;
}

static inline _Atomic uint64_t *native_process_entry(struct channel *channel, uint64_t process)
{
	return &channel->native_processes[process % CHANNEL_NATIVE_PROCESSES];
}
