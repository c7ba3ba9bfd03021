/* An image with its unwind rules, as the image pool keeps it for all the processes that map it. */
#pragma once

#include "target/mapping_source.h"
#include "unwind/rule_cache.h"

struct module_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t version; /* a file's mtime, or a checksum of an image read from memory */
	uint64_t offset;  /* of the image in its file */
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
const struct mapping_list *module_search_files(struct module_search *search);

struct module_identity module_identity_of(const struct stat *status);

void module_release(struct module *module);

/* Sets the load bias from a mapping of the file. Returns whether that holds any of its code. */
bool module_bias(const struct module *module, const struct mapping *mapping, uint64_t *bias);

/*
 * True if the first of the module's code that would lie in the mapping is really there, or if that
 * place is still empty, as it is until the program has copied the code.
 */
bool module_code_is_in(const struct module *module, uint64_t bias, const struct mapping *mapping,
		       const struct memory *memory);

/* True if the process has other bytes where the module's headers and build id should be. */
bool module_header_differs(const struct module *module, uint64_t bias, const struct memory *memory);

/* True if the module's path, as sprof sees it now, still leads to the same file. */
bool module_is_at_its_path(const struct module *module);
