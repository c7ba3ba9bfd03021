/* libFuzzer target: whatever the reader accepts is written out, and must then read back whole. */
#include "base/cleanup.h"
#include "stream/reader.h"
#include "stream/writer.h"

#include "base/alloc.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct tally {
	struct sink sink;
	uint64_t runs;
	uint64_t windows;
	uint64_t samples;
};

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "failed: %s\n", what);
		abort();
	}
}

static bool count_window(struct sink *sink, const struct run *run, const struct window *window,
			 struct error *error)
{
	(void)run, (void)window, (void)error;
	CONTAINER_OF(sink, struct tally, sink)->windows++;
	return true;
}

static bool count_run(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	struct tally *tally = CONTAINER_OF(sink, struct tally, sink);
	tally->runs++;
	tally->samples += run->ending.samples_total;
	return true;
}

static void leave_alone(struct sink *sink)
{
	(void)sink;
}

static char *path_of(int fd)
{
	return xasprintf("/proc/self/fd/%d", fd);
}

/* Takes over the sink. */
static bool feed(int fd, struct sink *sink, struct error *error)
{
	AUTO_FREE char *path = path_of(fd);
	bool read = read_streams(&path, 1, sink, (struct warnings){0}, error) &&
		    sink_finish(sink, error);
	sink_destroy(sink);
	return read;
}

static struct sink *writer_to(int fd)
{
	struct error error;
	AUTO_FREE char *path = path_of(fd);
	struct output *output = output_open(path, 0, &error);
	require(output, error.message);
	return writer_create(output, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct sink_ops tally_ops = {
		.window = count_window, .end = count_run, .destroy = leave_alone};
	struct tally first = {.sink = {&tally_ops}}, second = first;
	AUTO_CLOSE int original = memfd_create("original", 0);
	AUTO_CLOSE int copy = memfd_create("copy", 0);
	require(write(original, bytes, size) == (ssize_t)size, "the input is stored");

	struct error error;
	if (!feed(original, sink_tee(writer_to(copy), &first.sink), &error))
		return 0;
	require(feed(copy, &second.sink, &error), error.message);
	require(first.runs == second.runs && first.windows == second.windows &&
			first.samples == second.samples,
		"the copy holds the same");
	return 0;
}
