/*
 * A file of machine code as a target maps it, shared by every process that does. Its contents
 * are untrusted. Addresses here are the file's own, before any load bias.
 */
#pragma once

#include "image/perf_map.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct image;

/*
 * `pid` is a process that maps the image: debug files are also looked for under its root. It is 0
 * for a core file. The descriptor is borrowed, and the image starts at `offset` in it. Where the
 * contents are not ELF, the image has only its path.
 */
struct image *image_from_file(int fd, uint64_t offset, const char *path, pid_t pid);
/* Takes over `bytes`, which came from malloc. With none, the image has only its path. */
struct image *image_from_bytes(void *bytes, size_t size, const char *path, pid_t pid);
/*
 * Stands for a file of which only the first bytes are known, or none. They give its segments and
 * its build id, by which a debug file may still name its code.
 */
struct image *image_from_header(const void *header, size_t size, const char *path);
/*
 * The code that a process has generated, at the time when its perf map had `map_size` bytes. Its
 * addresses are absolute. It retains the map, which may be NULL.
 */
struct image *image_for_jit(pid_t pid, struct perf_map *map, uint64_t map_size);
/* A copy of bare machine code, to read its instructions. */
struct image *image_from_code(const void *code, size_t size, uint64_t address);

/* Replaces the root of its process, before the image is shared. */
void image_set_root(struct image *image, const char *root);

static inline bool is_code_segment(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

/* These, and all accessors down to image_is_shared, may be called from any thread. */
struct image *image_retain(struct image *image);
void image_release(struct image *image);

const char *image_path(const struct image *image);
pid_t image_pid(const struct image *image);
bool image_is_jit(const struct image *image);
/* NULL unless it is a JIT image that has a map. */
struct perf_map *image_perf_map(const struct image *image);
/* How long the map was when this image's code ran. */
uint64_t image_perf_map_size(const struct image *image);
/* Whether it was read from a process's memory, and not from a file. */
bool image_is_copy(const struct image *image);
/* Whether it stands for a missing file, and so has no code. */
bool image_is_header_only(const struct image *image);
/* The folder that stands for / where its debug files and sources are looked for; or "". */
const char *image_root(const struct image *image);
/* The first executable segment that lies in the file as that of an address does; or NULL. */
const Elf64_Phdr *image_code_segment(const struct image *image, uint64_t address);
/* In hex, or NULL. */
const char *image_build_id(const struct image *image);
/* True once the file has been overwritten in place, and so differs from the mapped code. */
bool image_was_rewritten(const struct image *image);
/* A new handle for the caller's thread alone, or NULL. Close it before releasing the image. */
Elf *image_open_elf(struct image *image);
void image_close_elf(struct image *image, Elf *elf);
/* Whether anyone but the caller has a reference. Once that is false, it stays so. */
bool image_is_shared(const struct image *image);

/* The rest is for the sampling thread alone. */

/* Gives up the reference of its owner, the pool or an address space: no walk will meet it again. */
void image_retire(struct image *image);
bool image_is_retired(const struct image *image);

/* Looks a defined symbol up in the image's own tables. `size` may be NULL. */
bool image_find_symbol(struct image *image, const char *name, uint64_t *address, uint64_t *size);
/* A quicker test, for every file: a large library must export the symbol. */
bool image_shows_symbol(struct image *image, const char *name);
bool image_find_section(struct image *image, const char *name, uint64_t *address, uint64_t *size);
/* Returns NULL if there is no such section, or it has no contents. */
Elf_Scn *image_section(struct image *image, const char *name);
/* The file's bytes from an address to the end of its segment, or NULL. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size);
/* The program headers. The pointer is never NULL. */
size_t image_segments(const struct image *image, const Elf64_Phdr **segments);
/* The sampling thread's own handle, or NULL. */
Elf *image_elf(struct image *image);

/*
 * Returns what `compute` returned when this key was first given, even if that was NULL. The key
 * is compared by address. `release`, if set, is given the result when the image is freed, on
 * whichever thread frees it.
 */
void *image_memo(struct image *image, const void *key,
		 void *(*compute)(struct image *image, const void *key),
		 void (*release)(void *result));
