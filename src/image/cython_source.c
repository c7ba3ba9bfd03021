#include "image/cython_source.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "image/bytes.h"
#include "image/mapped_file.h"
#include "image/paths.h"

#include <fcntl.h>
#include <limits.h>

enum { MAX_SOURCE_BYTES = 256 << 20, MAX_LINES = 1 << 22, MAX_LINES_BACK = 1 << 14 };

struct cython_source {
	char *path;
	const char *root;
	struct mapped_file file;
	ARRAY(uint32_t) line_ends; /* the offset after each newline, from a 0 for line 0 */
};

static int open_under_roots(const char *path, const char *root)
{
	AUTO_FREE char *under_root = xasprintf("%s/%s", root, path);
	int fd = open_regular_file(AT_FDCWD, under_root, 0);
	return fd >= 0 ? fd : open_regular_file(AT_FDCWD, path, 0);
}

struct cython_source *cython_source_create(const char *path, const char *root)
{
	struct cython_source *source = xcalloc(1, sizeof *source);
	*source = (struct cython_source){.path = xstrdup(path), .root = root};
	AUTO_CLOSE int fd = open_under_roots(path, root);
	if (fd < 0 || !mapped_file_init(&source->file, fd, 0) ||
	    source->file.size > MAX_SOURCE_BYTES)
		return source;
	const uint8_t *start = source->file.bytes, *end = start + source->file.size;
	for (const uint8_t *at = start; at && source->line_ends.count < MAX_LINES;) {
		array_push(&source->line_ends, (uint32_t)(at - start));
		at = memchr(at, '\n', (size_t)(end - at));
		at = at ? at + 1 : NULL;
	}
	return source;
}

void cython_source_destroy(struct cython_source *source)
{
	array_deinit(&source->line_ends);
	mapped_file_deinit(&source->file);
	free(source->path);
	free(source);
}

/* A new string: what follows `sought` on a line; or NULL. */
static char *text_after(const struct cython_source *source, uint32_t line, const char *sought)
{
	if (line == 0 || line >= source->line_ends.count)
		return NULL;
	const char *file = (const char *)source->file.bytes;
	const char *start = file + source->line_ends.items[line - 1];
	const char *end = file + source->line_ends.items[line];
	const char *found = memmem(start, (size_t)(end - start), sought, strlen(sought));
	if (!found)
		return NULL;
	found += strlen(sought);
	return xstrndup(found, MIN((size_t)(end - found), PATH_MAX));
}

bool cython_source_defines(const struct cython_source *source, uint32_t line, const char *function)
{
	AUTO_FREE char *parameters = text_after(source, line, function);
	return parameters && *parameters == '(';
}

/* The nearest string, up to its closing quote, that follows `opening`. `rest` is set after it. */
static char *quoted_before(const struct cython_source *source, uint32_t line, const char *opening,
			   const char **rest)
{
	for (uint32_t left = MIN(line, MAX_LINES_BACK); left > 0; left--, line--) {
		AUTO_FREE char *text = text_after(source, line, opening);
		char *quote = text ? strchr(text, '"') : NULL;
		if (quote) {
			*quote = '\0';
			*rest = quote + 1;
			return TAKE(text);
		}
	}
	return NULL;
}

/* A comment's path starts at the top of the package, which as a rule is above the C file. */
static char *full_path(const struct cython_source *source, const char *name)
{
	AUTO_FREE char *folder = path_folder(source->path);
	for (char *slash; (slash = strrchr(folder, '/')); *slash = '\0') {
		slash[1] = '\0';
		AUTO_FREE char *path = path_join(folder, name);
		AUTO_CLOSE int fd = open_under_roots(path, source->root);
		if (fd >= 0)
			return TAKE(path);
	}
	return xstrdup(name);
}

char *cython_source_place(const struct cython_source *source, int *line)
{
	const char *rest;
	AUTO_FREE char *name = quoted_before(source, (uint32_t)*line, "/* \"", &rest);
	long number = name && *name && *rest == ':' ? strtol(rest + 1, NULL, 10) : 0;
	if (number <= 0 || number > INT_MAX)
		return NULL;
	*line = (int)number;
	return full_path(source, name);
}

char *cython_source_name_before(const struct cython_source *source, uint32_t line)
{
	const char *rest;
	return quoted_before(source, line, "__Pyx_AddTraceback(\"", &rest);
}
