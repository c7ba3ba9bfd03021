/* Small readers for /proc. A tid may stand wherever a pid does. */
#pragma once

#include "base/error.h"
#include "base/macros.h"
#include "target/kernel.h"

/* Whether an errno says that descriptors or memory ran out, and so nothing about the target. */
bool procfs_is_shortage(int number);
/*
 * Fails once any call here has met a shortage. Callers take a file that they cannot read for one
 * that is not there, so nothing that follows can be trusted.
 */
bool procfs_check_resources(struct error *error);

/* For any other path or flags. Returns -1 with errno set. */
int procfs_open_path(const char *path, int flags);

/* Opens /proc/<the formatted path> for reading, close-on-exec. Returns -1 with errno set. */
int procfs_open(const char *format, ...) PRINTF_LIKE(1);

/* Reads a short file again from its start, as a string. Returns false with errno set. */
bool procfs_reread(int fd, char *text, size_t size);

/* A whole file as a new string, or NULL with errno set. `size` may be NULL. */
char *procfs_read(size_t *size, const char *format, ...) PRINTF_LIKE(2);

/* The number in /proc/sys/kernel/<name>, or 0. */
long procfs_read_setting(const char *name);

/* Replaces the list with the numbered entries of a folder. */
void procfs_list(pid_list *ids, const char *format, ...) PRINTF_LIKE(2);

/* What the kernel told a program at its start, by AT_ type; 0 for what is missing. */
struct auxv {
	uint64_t values[64];
};

struct auxv procfs_read_auxv(pid_t tid);

/* The process's `maps`, through another thread if the first has exited. A new string, or NULL. */
char *procfs_read_maps(pid_t pid);

/* Where a link leads, as a new string; or NULL. */
char *procfs_link(const char *format, ...) PRINTF_LIKE(1);

/* All zeros if there is no such file. */
struct stat procfs_stat(const char *format, ...) PRINTF_LIKE(1);

/* The text after "KEY:" and its blanks in a file shaped like `status`, or NULL. */
const char *procfs_status_text(const char *status, const char *key);
/* The same as a decimal number, or -1. */
int64_t procfs_status_number(const char *status, const char *key);
/* The same as a set of bits in hex, or 0. */
uint64_t procfs_status_mask(const char *status, const char *key);

/* Where field `number` (3 or more, as proc(5) counts) starts in a `stat` file, or NULL. */
const char *procfs_stat_field(const char *stat, int number);

/* The file behind a descriptor of the thread; all zeros if there is none. */
struct stat procfs_stat_fd(pid_t tid, int fd);
