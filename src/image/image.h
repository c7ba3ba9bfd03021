/*
 * A file of machine code as a target maps it, shared by every process that does. Its contents
 * are untrusted. Addresses here are the file's own, before any load bias.
 */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct image;

#define UNKNOWN_UID ((uid_t)-1)

/* The ids that locate a process's perf map and check its owner. */
struct jit_owner {
	pid_t inner_pid; /* in the process's own pid namespace */
	uid_t uid;	 /* of the files that it creates, or UNKNOWN_UID */
};

/* Leaves alone what it cannot find out. */
typedef void jit_owner_reader(pid_t pid, pid_t *inner_pid, uid_t *uid);

/*
 * `pid` is a process that maps the image: debug files are also looked for under its root. The
 * descriptor is borrowed. Where the contents are not ELF, the image has only its path.
 */
struct image *image_from_file(int fd, const char *path, pid_t pid);
/* Takes over `bytes`, which came from malloc. With none, the image has only its path. */
struct image *image_from_bytes(void *bytes, size_t size, const char *path, pid_t pid);
/*
 * The image of the code that a process generated at run time; its addresses are absolute.
 * `read_owner` is called only when that code is first symbolized, and on that thread: most
 * processes have no such code, and a server may change its user after it has started.
 */
struct image *image_for_jit(pid_t pid, jit_owner_reader *read_owner);

/* These, and all accessors down to image_is_shared, may be called from any thread. */
struct image *image_retain(struct image *image);
void image_release(struct image *image);

const char *image_path(const struct image *image);
pid_t image_pid(const struct image *image);
bool image_is_jit(const struct image *image);
/* Only for a JIT image. */
struct jit_owner image_jit_owner(const struct image *image);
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
bool image_find_section(struct image *image, const char *name, uint64_t *address, uint64_t *size);
/* Returns NULL if there is no such section, or it has no contents. */
Elf_Scn *image_section(struct image *image, const char *name);
/* The file's bytes from an address to the end of its segment, or NULL. */
const uint8_t *image_bytes_at(const struct image *image, uint64_t address, size_t *size);
/* The program headers. */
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
