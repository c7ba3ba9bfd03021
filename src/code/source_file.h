/* Reads a source file. The path is untrusted, so nothing else is ever read. */
#pragma once

#include "model/run.h"

enum source_status {
	SOURCE_READ,
	SOURCE_MISSING,
	SOURCE_UNREADABLE,
	SOURCE_TOO_LARGE,
	SOURCE_NOT_CODE,
};

/* All zeros is empty. */
struct source_file {
	char *text;
	struct file_digest digest;
	int64_t modified_unix_usec;
};

/*
 * Only a regular file of text is read, and only if its name, after any links, has the extension of
 * a programming language, or it is a script without one.
 */
enum source_status source_file_read(struct source_file *file, const char *path);
void source_file_deinit(struct source_file *file);

typedef ARRAY(const char *) source_line_list;

/* Its lines, from 0, for the caller to deinit. They point into the text, which this cuts up. */
source_line_list source_file_split(struct source_file *file);
