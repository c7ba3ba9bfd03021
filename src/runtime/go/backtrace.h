/* Walks a copy of the stack of a goroutine that is not running. */
#pragma once

#include "runtime/go/sites.h"

enum { GO_MOST_FRAMES = 1 << 16 };

struct go_stack {
	uint64_t pc, sp, link;
	uint64_t bias;
	struct bytes copy;  /* from sp up */
	struct bytes again; /* a later copy, which must have the same return addresses */
	bool is_cut;	    /* the copy stops short of the stack's end */
};

enum go_walk_end {
	GO_WALK_ROOT,
	GO_WALK_CUT,  /* by a limit, or at code that the image does not describe */
	GO_WALK_TORN, /* it is no stack, or the copies differ */
};

typedef ARRAY(const struct go_site *) go_site_list;

/* Replaces the list, leaf first. */
enum go_walk_end go_backtrace(struct go_sites *sites, const struct go_stack *stack,
			      go_site_list *found);
