/* A C file from Cython. Before the code of each statement, a comment starts with "FILE":LINE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cython_source;

/* Looks under `root`, which it borrows, and under sprof's. A missing file reads as empty. */
struct cython_source *cython_source_create(const char *path, const char *root);
void cython_source_destroy(struct cython_source *source);

/* Whether a line has the function's name, as it does unless the file has changed. */
bool cython_source_defines(const struct cython_source *source, uint32_t line, const char *function);
/* Turns a line of C into the user's, and returns its path as a new string; or NULL. */
char *cython_source_place(const struct cython_source *source, int *line);
/* The last name before a line that is given to a traceback, as a new string; or NULL. */
char *cython_source_name_before(const struct cython_source *source, uint32_t line);
