/*
 * What a traceback needs to know of an address in Go code, worked out once. Frames are left out
 * as Go's own tracebacks leave them out. Addresses are the file's.
 */
#pragma once

#include "base/map.h"
#include "image/go_table.h"
#include "runtime/frame.h"
#include "unwind/walk.h"

/* How a walk came to an address. */
enum go_arrival {
	GO_INTERRUPTED = 1, /* a signal made the callee's frame, so this is no return address */
	GO_PANICKED = 2,    /* the callee starts a panic, which a wrapper is not hidden for */
};

enum go_role {
	GO_ROLE_OWN,	   /* the program's or a library's */
	GO_ROLE_RUNTIME,   /* a goroutine that starts here is the runtime's */
	GO_ROLE_FINALIZER, /* the same, except while it calls the program */
	GO_ROLE_HOST,	   /* the runtime's, but there to call the program */
};

struct go_site {
	int32_t frame_size; /* negative if it is unknown */
	bool is_root;
	bool switches_stacks;
	enum go_role role;
	unsigned caller_arrival;
	struct native_frame whole;	 /* with nothing left out */
	ARRAY(struct stack_frame) shown; /* innermost first */

	/* What `shown` points to. */
	struct native_frame outer_part;
	struct locations locations;
};

/* What a goroutine runs, by the address where it started. */
struct go_entry {
	enum go_role role;
	uint64_t end;
	struct native_frame frame; /* at the start of the function */
};

struct go_sites {
	struct image *image;
	const struct go_table *table;
	uint8_t wrapper_id;
	struct map sites, entries;
};

/* Both must outlive it. Fails if the table lacks the runtime. */
bool go_sites_init(struct go_sites *sites, struct image *image, const struct go_table *table);
void go_sites_deinit(struct go_sites *sites);
/* Bounds the memory that they take. Earlier results are not valid after it. */
void go_sites_trim(struct go_sites *sites);

/* These return NULL outside the image's Go code. */
const struct go_site *go_site_at(struct go_sites *sites, uint64_t pc, unsigned arrival);
const struct go_entry *go_entry_at(struct go_sites *sites, uint64_t pc);
