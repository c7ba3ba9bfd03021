/* Where the runtime keeps what is read of a goroutine, by its own type descriptors. */
#pragma once

#include "target/memory.h"

enum { GO_LARGEST_G = 1024 };

/* What is read of the runtime's g. Each member is a word here, whatever it is there. */
struct go_g {
	uint64_t stack_low, stack_high;
	uint64_t m;
	uint64_t saved_sp, saved_pc, saved_link;
	uint64_t syscall_sp, syscall_pc;
	uint64_t status, wait_reason;
	uint64_t id;
	uint64_t stops; /* it rises, modulo 256, whenever the goroutine parks or yields */
	uint64_t creator_pc, start_pc;
};

enum { GO_G_MEMBERS = sizeof(struct go_g) / sizeof(uint64_t) };

struct g_member {
	uint16_t offset, size;
};

struct g_layout {
	struct g_member members[GO_G_MEMBERS];
	size_t size;	   /* of the part of a g that has them all */
	uint64_t tid_in_m; /* this and the next two are offsets */
	uint64_t g_in_sudog;
	uint64_t semaphore_in_sudog; /* 0 if it is unknown */
};

/* Fails unless the type is a pointer to the runtime's g, with all that is needed. */
bool g_layout_read(struct g_layout *layout, const struct memory *memory, uint64_t type);
/* A member that mostly differs after the goroutine has run. */
struct g_member g_layout_sign(const struct g_layout *layout);
struct go_g g_layout_decode(const struct g_layout *layout, const uint8_t *bytes);
