#include "cli/rotation.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* The runs of a recording follow one another, so only one output is open at a time. */
struct rotation {
	struct sink sink;
	struct output_options options;
	struct sink *current;
	char path[PATH_MAX];
};

static struct rotation *as_rotation(struct sink *sink)
{
	return CONTAINER_OF(sink, struct rotation, sink);
}

/*
 * Folders named by date cannot be made in advance, so sprof makes them. If this fails, opening the
 * file says why.
 */
static void make_dated_folders(const char *pattern, char *path)
{
	for (char *slash = path + strcspn(pattern, "%"); (slash = strchr(slash, '/')); slash++) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
}

static struct sink *open_at(struct rotation *rotation, time_t when, struct error *error)
{
	struct output_options options = rotation->options;
	if (options.path) {
		struct tm parts;
		if (!localtime_r(&when, &parts) ||
		    !strftime(rotation->path, sizeof rotation->path, options.path, &parts)) {
			error_set(error, "cannot make a file name from %s; see strftime(3)",
				  options.path);
			return NULL;
		}
		make_dated_folders(options.path, rotation->path);
		options.path = rotation->path;
	}
	return output_sink_open(&options, SINK_LIVE | SINK_NEW_NAME, error);
}

static bool rotation_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct rotation *rotation = as_rotation(sink);
	rotation->current = open_at(rotation, run->start_unix_usec / USEC_PER_SEC, error);
	return rotation->current && sink_begin(rotation->current, run, error);
}

static bool rotation_window(struct sink *sink, const struct run *run, const struct window *window,
			    struct error *error)
{
	return sink_window(as_rotation(sink)->current, run, window, error);
}

static bool rotation_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			    struct error *error)
{
	return sink_notice(as_rotation(sink)->current, run, notice, error);
}

static bool rotation_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct sink *output = TAKE(as_rotation(sink)->current);
	bool written = sink_end(output, run, error) && sink_finish(output, error);
	sink_destroy(output);
	return written;
}

static void rotation_destroy(struct sink *sink)
{
	sink_destroy(as_rotation(sink)->current);
	free(as_rotation(sink));
}

struct sink *rotation_open(const struct output_options *options, struct error *error)
{
	static const struct sink_ops ops = {
		rotation_begin, rotation_window, rotation_notice, rotation_end,
		NULL,		rotation_destroy};
	AUTO_FREE struct rotation *rotation = xcalloc(1, sizeof *rotation);
	rotation->sink.ops = &ops;
	rotation->options = *options;

	/* Opening once now reports an unwritable path before the target is touched. */
	struct sink *trial = open_at(rotation, time(NULL), error);
	if (!trial)
		return NULL;
	sink_destroy(trial);
	return &TAKE(rotation)->sink;
}
