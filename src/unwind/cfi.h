/* Rules from an image's call frame information: .eh_frame, then .debug_frame. */
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

#include <elfutils/libdw.h>

/* Only `image` need be set at first. Tables are opened when first needed. */
struct cfi {
	struct image *image;
	bool tried_eh_frame;
	Elf *renamed_elf; /* a handle in which .eh_frame has no name, or NULL */
	Dwarf_CFI *eh_frame;
	bool tried_debug_frame;
	Elf *debug_elf;
	Dwarf *debug;
};

void cfi_deinit(struct cfi *cfi);

/* Returns false where the tables have nothing. */
bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule *rule);
