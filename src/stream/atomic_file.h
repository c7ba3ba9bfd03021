/*
 * A file that appears under its name only when it is published. Where the file system allows, it is
 * an O_TMPFILE until then, so not even SIGKILL leaves it behind. What cannot be replaced (a device,
 * a pipe, an open descriptor) is written directly, and counts as published from the start.
 */
#pragma once

#include "base/error.h"

struct atomic_file {
	int fd;		 /* write here; publishing may change it */
	char *name;	 /* as the user knows it */
	char *path;	 /* the same, with symbolic links followed */
	char *temporary; /* its hidden name, if it needs one */
	int old_fd;	 /* the file that it is to replace, or -1 */
	bool in_place;	 /* that file must be written over, not renamed over */
	bool new_name;
	bool published;
};

/* A NULL path is standard output. With `new_name`, no file is ever replaced. */
bool atomic_file_init(struct atomic_file *file, const char *path, bool new_name,
		      struct error *error);
/* Also after a failed init. */
void atomic_file_deinit(struct atomic_file *file);

bool atomic_file_write(struct atomic_file *file, const void *bytes, size_t size,
		       struct error *error);
bool atomic_file_publish(struct atomic_file *file, struct error *error);
