/*
 * Names the addresses of one ELF image from the best source that covers each: Go's table, the PLT,
 * debug info, a symbol, and last the unwind table. Each source is loaded when first needed.
 */
#pragma once

#include "base/interner.h"
#include "image/debuginfod.h"
#include "image/image.h"
#include "image/locations.h"

struct elf_names;

/* Borrows all. `debuginfod` may be NULL. What is refused is added to `refusals` as messages. */
struct elf_names *elf_names_create(struct image *image, struct debuginfod *debuginfod,
				   struct interner *refusals);
void elf_names_destroy(struct elf_names *names);

/* Adds one location or more. */
void elf_names_describe(struct elf_names *names, uint64_t address, struct locations *locations);
