/* All that is known of an address in the code cache, worked out once. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

typedef ARRAY(struct hotspot_line *) hotspot_line_list;

struct hotspot_site {
	struct hotspot_blob *blob;
	uint64_t pc;
	/* The rest is for an nmethod. */
	uint32_t depth; /* of the frame at this instruction */
	bool can_be_returned_to;
	bool is_deoptimized; /* the true return address is in the frame */
	hotspot_line_list lines;
	bool is_named; /* or else it is tried again */
};

struct hotspot_sites {
	struct hotspot_blobs blobs;
	struct hotspot_methods methods;
	struct map by_pc;
	ARRAY(struct hotspot_site *) all;
	struct map known_targets;
	size_t bytes;
	ARRAY(struct hotspot_extent) entry_codelets; /* of the interpreter */
	int64_t sampled_nsec;
	bool checks_at_once; /* and not in one batch, since a walk has just gone by a stale blob */
};

/* Returns false if the code cache makes no sense. It needs a deinit in either case. */
bool hotspot_sites_init(struct hotspot_sites *sites, const struct hotspot_vm *vm);
void hotspot_sites_deinit(struct hotspot_sites *sites);

/* Before each walk. It may free all that was found earlier. */
void hotspot_sites_begin(struct hotspot_sites *sites, int64_t sampled_nsec);
/* NULL if no code is there. */
struct hotspot_site *hotspot_sites_find(struct hotspot_sites *sites, uint64_t pc);
/* After each walk. Returns false if it was given a site of code that has been freed. */
bool hotspot_sites_confirm(struct hotspot_sites *sites);

/* Of a site in an nmethod, innermost first. NULL stands for a method that cannot be read. */
const hotspot_line_list *hotspot_site_lines(struct hotspot_sites *sites, struct hotspot_site *site);
/* The part of the interpreter that enters some kind of method, or NULL for any other. */
const struct hotspot_extent *hotspot_entry_codelet(struct hotspot_sites *sites,
						   const struct hotspot_site *site);
