/*
 * Maps files that someone else may truncate or rewrite at any time. Such a file costs nothing
 * until it is read, and reads as zeros where it has been cut off. It holds a descriptor only on a
 * file system that refuses shared mappings.
 *
 * That takes a handler for SIGBUS, which the first mapping installs: no thread that reads a
 * mapped file may block that signal.
 */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros is an empty file. */
struct mapped_file {
	const uint8_t *bytes;
	size_t size;

	bool is_private; /* and so it can only be mapped again, from these two */
	int fd;
	uint64_t offset;
};

/*
 * Maps all from `offset`, a multiple of the page size. Borrows the descriptor. Fails unless it is a
 * regular file with something there.
 */
bool mapped_file_init(struct mapped_file *file, int fd, uint64_t offset);
bool mapped_file_init_copy(struct mapped_file *file, const void *bytes, size_t size);
void mapped_file_deinit(struct mapped_file *file);

/*
 * A libelf handle on a mapping of its own, with private ELF and section headers: libelf trusts
 * them once it has checked them, and writes to them when it decompresses a section.
 */
struct mapped_elf {
	Elf *elf;
	struct mapped_file view;
};

/* Fails unless the file is 64-bit little-endian ELF. The handle may outlive the file. */
bool mapped_elf_init(struct mapped_elf *handle, const struct mapped_file *file);
void mapped_elf_deinit(struct mapped_elf *handle);
