/* Which package and module a piece of code is from, as far as its path and its name tell. */
#pragma once

#include <stdbool.h>

/* The path's last `count` components. */
const char *path_tail(const char *path, int count);

/* False for such as "<string>", "-e" and "node:fs". */
bool path_is_file(const char *path);

/* "pandas/core/frame.py", for a file that is in a language's library or installed; or NULL. */
const char *path_in_package(const char *path);
/* That, or the file and its folder if this is longer. */
const char *short_path(const char *path);

/* The rest return new strings. */

/*
 * "pandas.core.frame", or for a file in no package, its name. NULL for code such as <string>. Other
 * languages have their own separators: "Pod::Simple", "net/http".
 */
char *dotted_module(const char *path);
/* "pandas" or "@babel/core"; NULL where path_in_package is. */
char *installed_package(const char *path);
/* "java.util" for "java/util/List.java"; NULL for any path but that of a class in a package. */
char *java_package(const char *path);
/* "net/http", or NULL if the function is not Go's. Assembly without a package is "runtime". */
char *go_package(const char *function, const char *path);
