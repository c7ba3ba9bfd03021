/*
 * Finds the ELF file of code that is not a plain mapping of it: a library in the middle of an
 * archive, or text that a program has moved to other memory, as servers do for huge pages.
 */
#pragma once

#include "unwind/module.h"

struct code_origin {
	const struct mapping *file; /* some mapping of it; its offset is not the header's */
	uint64_t header_offset;	    /* in that file */
	uint64_t header_address;
	uint64_t bias;
};

/* The result is valid for as long as the search. */
bool code_origin_find(struct module_search *search, const struct mapping *code,
		      struct code_origin *origin);
