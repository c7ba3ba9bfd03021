/*
 * libFuzzer target. Whatever the reader accepts is copied, and must then read back whole. It is
 * also exported, since the formats rely on what the reader lets through.
 */
#include "analysis/filter.h"
#include "analysis/merge.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "export/format.h"
#include "stream/reader.h"
#include "stream/writer.h"

#include <sys/mman.h>
#include <zlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct counter {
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
	CONTAINER_OF(sink, struct counter, sink)->windows++;
	return true;
}

static bool count_run(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
	counter->runs++;
	counter->samples += run->ending.samples_total;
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

static bool read_into(int fd, struct sink *sink, struct error *error)
{
	AUTO_FREE char *path = path_of(fd);
	return read_streams(&path, 1, sink, (struct warnings){0}, error) &&
	       sink_finish(sink, error);
}

static struct sink *writer_to(int fd)
{
	struct error error;
	AUTO_FREE char *path = path_of(fd);
	struct output *output = output_open(path, 0, &error);
	require(output, error.message);
	return writer_create(output, false);
}

PRINTF_LIKE(1) static void say_nothing(const char *format, ...)
{
	(void)format;
}

static void choose_report(struct document *document, struct random *choices)
{
	struct report_options *report = &document->report;
	const char **const functions[] = {&report->callers, &report->source, &report->longest};
	size_t choice = random_below(choices, 2 * COUNT_OF(functions) + 2);
	if (choice < COUNT_OF(functions))
		*functions[choice] = "a";
	report->tree = choice == COUNT_OF(functions);
	report->width = random_below(choices, 2) ? 40 : 0;
}

static void export_somehow(int fd, struct random *choices)
{
	struct view view = VIEW_OF_EVERYTHING;
	view.metric = random_below(choices, METRIC_DEFAULT + 1);
	view.split_threads = random_below(choices, 2);
	view.lines = random_below(choices, 2);
	view.mine = random_below(choices, 2);
	view.tidies_imports = random_below(choices, 2);
	view.group = random_below(choices, 2) ? random_below(choices, GROUP_PROGRAM + 1)
					      : GROUP_FUNCTION;
	if (random_below(choices, 2)) {
		view.from_usec = 15;
		view.to_usec = 1500000;
	}
	size_t format_count = 0;
	while (formats[format_count].name)
		format_count++;
	const struct format *format = &formats[random_below(choices, MAX(format_count, 1))];

	struct error error;
	AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "we");
	struct profile *profile = profile_create(&view, KEEP_TRACKS | KEEP_LEAKS | KEEP_RISES);
	struct document document = {profile, .say = say_nothing};
	choose_report(&document, choices);
	struct sink *sink = sink_tee(
		profile_sink(profile),
		format->stream ? sink_filtered(format->stream(nowhere, &view), &view) : NULL);
	if (read_into(fd, sink, &error) && format->write &&
	    (format->without_stacks || !profile->runs_without_stacks))
		format->write(nowhere, &document, &error);
	sink_destroy(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const struct sink_ops counter_ops = {
		.window = count_window, .end = count_run, .destroy = leave_alone};
	struct counter first = {.sink = {&counter_ops}}, second = first;
	AUTO_CLOSE int original = memfd_create("original", 0);
	AUTO_CLOSE int copy = memfd_create("copy", 0);
	require(write(original, bytes, size) == (ssize_t)size, "the input is stored");

	struct error error;
	struct sink *sink = sink_tee(writer_to(copy), &first.sink);
	bool accepted = read_into(original, sink, &error);
	sink_destroy(sink);
	if (!accepted)
		return 0;
	require(read_into(copy, &second.sink, &error), error.message);
	require(first.runs == second.runs && first.windows == second.windows &&
			first.samples == second.samples,
		"the copy holds the same");
	export_somehow(original, &(struct random){crc32(0, bytes, (unsigned)size)});
	return 0;
}
