#include "cli/rotation.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* The runs of a recording follow one another, so one delivery at a time is enough. */
struct rotation {
	struct sink sink;
	struct plan plan;
	struct sink *current;
	char path[PATH_MAX];
};

static struct rotation *as_rotation(struct sink *sink)
{
	return CONTAINER_OF(sink, struct rotation, sink);
}

/* Nobody can make tomorrow's folder today. If this fails, opening the file says why. */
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
	struct plan plan = rotation->plan;
	if (plan.path) {
		struct tm parts;
		if (!localtime_r(&when, &parts) ||
		    !strftime(rotation->path, sizeof rotation->path, plan.path, &parts)) {
			error_set(error, "cannot make a file name from %s; see strftime(3)",
				  plan.path);
			return NULL;
		}
		make_dated_folders(plan.path, rotation->path);
		plan.path = rotation->path;
	}
	return delivery_open(&plan, DELIVER_RECORDING | DELIVER_NEW_NAME, error);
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
	struct sink *delivery = TAKE(as_rotation(sink)->current);
	bool delivered = sink_end(delivery, run, error) && sink_finish(delivery, error);
	sink_destroy(delivery);
	return delivered;
}

static void rotation_destroy(struct sink *sink)
{
	sink_destroy(as_rotation(sink)->current);
	free(as_rotation(sink));
}

struct sink *rotation_open(const struct plan *plan, struct error *error)
{
	static const struct sink_ops ops = {
		rotation_begin, rotation_window, rotation_notice, rotation_end,
		NULL,		rotation_destroy};
	AUTO_FREE struct rotation *rotation = xcalloc(1, sizeof *rotation);
	rotation->sink.ops = &ops;
	rotation->plan = *plan;

	/* A trial finds a path that cannot be written before the target is touched. */
	struct sink *trial = open_at(rotation, time(NULL), error);
	if (!trial)
		return NULL;
	sink_destroy(trial);
	return &TAKE(rotation)->sink;
}
