/* An image with its unwind rules, as the image pool keeps it for all the processes that map it. */
#pragma once

#include "target/mapping_source.h"
#include "unwind/rule_cache.h"

struct module_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t version; /* a file's mtime, or a checksum of an image read from memory */
};

struct module {
	struct module_identity identity;
	struct image *image;
	struct rule_cache rules;
	size_t users;
	bool used_since_trim;
};

/* The process in which modules are looked for, during one refresh. */
struct module_search {
	struct mapping_source *source;
	pid_t tid;
	struct mapping_list files; /* read when first needed */
};

void module_search_deinit(struct module_search *search);

struct module_identity module_identity_of(const struct stat *status);

void module_release(struct module *module);

/* The load bias of the module, given one mapping of its code. */
uint64_t module_bias(const struct module *module, const struct mapping *mapping);

/* True if the process has other bytes where the module's headers and build id should be. */
bool module_header_differs(const struct module *module, uint64_t bias, const struct memory *memory);

/* True if the module's path, as sprof sees it now, still leads to the same file. */
bool module_is_at_its_path(const struct module *module);
