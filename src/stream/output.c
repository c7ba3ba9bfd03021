#include "stream/output.h"

#include "base/alloc.h"
#include "base/array.h"
#include "stream/atomic_file.h"
#include "stream/format.h"

#include <stdio_ext.h>
#include <string.h>
#include <zlib.h>

enum {
	CHUNK_SIZE = 64 * 1024,
	LONGEST_WHOLE_LINE = 1024 * 1024,
	GZIP_MEMORY_LEVEL = 8,
};

struct output {
	struct atomic_file destination;
	FILE *file;
	ARRAY(char) pending; /* has left the FILE but is not yet written */
	bool compressed;
	z_stream gzip;
	bool stopped; /* by a failure, or because the output is being discarded */
	struct error failure;
};

static void emit(struct output *output, const void *bytes, size_t size)
{
	if (!output->stopped &&
	    !atomic_file_write(&output->destination, bytes, size, &output->failure))
		output->stopped = true;
}

/* Not gzwrite, which gives up on EAGAIN and keeps a descriptor that publishing may replace. */
static void emit_compressed(struct output *output, size_t size, int flush)
{
	unsigned char chunk[CHUNK_SIZE / 4];
	output->gzip.next_in = (unsigned char *)output->pending.items;
	output->gzip.avail_in = (unsigned)size;
	do {
		output->gzip.next_out = chunk;
		output->gzip.avail_out = sizeof chunk;
		deflate(&output->gzip, flush);
		emit(output, chunk, sizeof chunk - output->gzip.avail_out);
	} while (output->gzip.avail_out == 0);
}

/* Writes the first `size` pending bytes. `flush` is zlib's. */
static void write_pending(struct output *output, size_t size, int flush)
{
	if (output->compressed)
		emit_compressed(output, size, flush);
	else
		emit(output, output->pending.items, size);
	output->pending.count -= size;
	memmove(output->pending.items, output->pending.items + size, output->pending.count);
}

/* Each write ends with a line, so that a kill or another writer does not split one. */
static void write_whole_lines(struct output *output)
{
	const char *newline = memrchr(output->pending.items, '\n', output->pending.count);
	if (newline)
		write_pending(output, (size_t)(newline + 1 - output->pending.items), Z_NO_FLUSH);
	if (output->pending.count > LONGEST_WHOLE_LINE)
		write_pending(output, output->pending.count, Z_NO_FLUSH);
}

static ssize_t accept_bytes(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;
	for (size_t done = 0, part; done < size && !output->stopped; done += part) {
		part = MIN(size - done, CHUNK_SIZE);
		size_t before = output->pending.count;
		array_reserve(&output->pending, before + part);
		memcpy(output->pending.items + before, bytes + done, part);
		output->pending.count += part;
		if (output->pending.count / CHUNK_SIZE > before / CHUNK_SIZE)
			write_whole_lines(output);
	}
	return output->stopped ? 0 : (ssize_t)size;
}

static bool names_gzip(const char *path)
{
	const char *extension = path ? strrchr(path, '.') : NULL;
	return extension && strcasecmp(extension, ".gz") == 0;
}

static bool open_layers(struct output *output, bool compressed, struct error *error)
{
	array_reserve(&output->pending, CHUNK_SIZE);
	output->compressed =
		compressed &&
		deflateInit2(&output->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
	output->file = fopencookie(output, "w", (cookie_io_functions_t){.write = accept_bytes});
	if (!output->file || output->compressed != compressed)
		return error_set(error, "cannot write %s: out of memory", output_name(output));
	__fsetlocking(output->file, FSETLOCKING_BYCALLER);
	return true;
}

struct output *output_open(const char *path, unsigned flags, struct error *error)
{
	if (path && strcmp(path, "-") == 0)
		path = NULL;
	struct output *output = xcalloc(1, sizeof *output);
	if (atomic_file_init(&output->destination, path, flags & OUTPUT_NEW_NAME, error) &&
	    open_layers(output, (flags & OUTPUT_GZIP) || names_gzip(path), error))
		return output;
	output_destroy(output);
	return NULL;
}

void output_destroy(struct output *output)
{
	if (!output)
		return;
	output->stopped = true;
	if (output->file)
		fclose(output->file);
	if (output->compressed)
		deflateEnd(&output->gzip);
	array_deinit(&output->pending);
	atomic_file_deinit(&output->destination);
	free(output);
}

FILE *output_file(struct output *output)
{
	return output->file;
}

const char *output_name(const struct output *output)
{
	return output->destination.name;
}

static bool flush_all(struct output *output, int flush, struct error *error)
{
	fflush(output->file);
	write_pending(output, output->pending.count, flush);
	if (output->stopped)
		*error = output->failure;
	return !output->stopped;
}

bool output_flush(struct output *output, struct error *error)
{
	return flush_all(output, Z_SYNC_FLUSH, error);
}

bool output_publish(struct output *output, struct error *error)
{
	return output_flush(output, error) && atomic_file_publish(&output->destination, error);
}

bool output_commit(struct output *output, struct error *error)
{
	return flush_all(output, Z_FINISH, error) &&
	       atomic_file_publish(&output->destination, error);
}
