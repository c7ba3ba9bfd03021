/* A process's memory mappings. */
#pragma once

#include "base/array.h"
#include "base/interner.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device; /* on overlayfs and btrfs, not what stat gives */
	uint64_t inode;	 /* 0 without a file */
	const char *name;
	bool has_no_access; /* set only by mapping_list_parse */
};

/* In address order. All zeros is empty. */
struct mapping_list {
	ARRAY(struct mapping) mappings;
	struct interner names;
};

/* Only mapping_list_parse takes the last. */
enum mapping_filter { MAPPINGS_OF_CODE, MAPPINGS_OF_FILES, MAPPINGS_ANONYMOUS };

/* Appends a mapping with a copy of its name, unless it overlaps the last one. */
void mapping_list_add(struct mapping_list *list, struct mapping mapping);
/* Appends the mappings in the text of a `maps` file, and overwrites that text. */
void mapping_list_parse(struct mapping_list *list, char *maps_text, enum mapping_filter filter);
void mapping_list_deinit(struct mapping_list *list);

/* True if both show the same bytes of the same file wherever they overlap, or neither has one. */
bool mappings_agree(const struct mapping *a, const struct mapping *b);
