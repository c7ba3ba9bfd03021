/* Rebuilds an ELF file that can no longer be opened from what a process has loaded of it. */
#pragma once

#include "target/memory.h"

/*
 * Returns the file's bytes from malloc, or NULL unless an ELF header lies at `header_address`.
 * They hold its code, unwind tables, build id and dynamic symbols; the rest is never loaded.
 */
void *loaded_elf_read(const struct memory *memory, uint64_t header_address, size_t *size);

/* Whether a header lies there whose code overlaps a range. If so, it also gives the load bias. */
bool loaded_elf_has_code_in(const struct memory *memory, uint64_t header_address, uint64_t start,
			    uint64_t end, uint64_t *bias);
