/* What a process has mapped, as the kernel tells it. */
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
};

/* In address order. All zeros is empty. */
struct mapping_list {
	ARRAY(struct mapping) mappings;
	struct interner names;
};

enum mapping_filter { MAPPINGS_OF_CODE, MAPPINGS_OF_FILES };

/* Returns false if the thread is gone or its mappings are closed to us. */
bool mapping_list_read(struct mapping_list *list, pid_t tid, enum mapping_filter filter);
/* The way of kernels before 6.11, which cannot be asked for one mapping at a time. */
void mapping_list_parse(struct mapping_list *list, char *maps_text, enum mapping_filter filter);
void mapping_list_deinit(struct mapping_list *list);

enum mapping_answer { MAPPING_FOUND, MAPPING_ABSENT, MAPPING_PROCESS_GONE, MAPPING_CANNOT_ASK };

/* Asks an open `maps` file for the executable mapping at an address, without its name. */
enum mapping_answer mapping_query(int maps_fd, uint64_t address, struct mapping *mapping);

/* True if both show the same bytes of the same file wherever they overlap, or neither has one. */
bool mappings_agree(const struct mapping *a, const struct mapping *b);
