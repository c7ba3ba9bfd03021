/* From a frame of generated code to its caller. */
#pragma once

#include "runtime/hotspot/sites.h"

/* A frame of a walk, and what is needed to name it. */
struct hotspot_frame {
	enum {
		FRAME_UNKNOWN,
		FRAME_OF_STUB, /* or one that is being built or taken down; it is not shown */
		FRAME_COMPILED,
		FRAME_INTERPRETED,
		FRAME_OF_CALL_STUB, /* through which native code calls Java */
		FRAME_OF_BARRIER, /* it stands for a virtual thread's frames that are in the heap */
	} kind;
	uint64_t sp;
	struct hotspot_site *site;
	uint64_t method;
	uint64_t saved_bytecode; /* as of the latest call */
	uint64_t live_bytecode;	 /* what its register holds, which may be anything */
};

struct hotspot_step {
	struct hotspot_sites *sites;
	struct walker *walker;
	struct walk_cursor cursor;
	struct hotspot_frame frame; /* set by the step */
	struct registers *caller;
};

enum step hotspot_find_caller(struct hotspot_step *step);
