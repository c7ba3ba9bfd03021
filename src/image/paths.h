/* Paths that a target supplies, which may lead anywhere and to any kind of file. */
#pragma once

/*
 * A new string: `path` under `folder` unless it is absolute or there is no folder, with "." and
 * ".." resolved as text.
 */
char *path_join(const char *folder, const char *path);

/* A new string: all up to the last slash, and that too. */
char *path_folder(const char *path);

/*
 * Opens a regular file for reading, or returns -1. A device or a pipe is never opened, for that
 * alone can block or have effects. `flags` may add O_NOFOLLOW.
 */
int open_regular_file(int folder, const char *path, int flags);
