/* Decodes code that does nothing but jump elsewhere. Each architecture has its own file. */
#pragma once

#include "image/elf_view.h"

/* The slot of the global offset table that the PLT stub around an address jumps through, or 0. */
uint64_t stub_slot(const struct elf_section *plt, uint64_t address);

/* The target of the direct jump with which a function starts, or 0. */
uint64_t stub_destination(struct bytes code, uint64_t address);
