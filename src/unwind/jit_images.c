#include "unwind/jit_images.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "target/kernel.h"

#define NODE "run node with --perf-basic-prof"
#define JAVA                                                                                       \
	"run \"jcmd PID Compiler.perfmap\", or java with -XX:+UnlockDiagnosticVMOptions "          \
	"-XX:+DumpPerfMapAtExit"
#define DOTNET "run .NET with DOTNET_PerfMapEnabled=1"

static const struct {
	const char *file, *remedy;
} runtimes[] = {
	{"node", NODE},
	{"libnode.", NODE},
	{"libjvm.", JAVA},
	{"libcoreclr.", DOTNET},
	{"beam.", "run erl with +JPperf true"},
	{"libllvmlite.", "numba writes none, so go by the Python function that calls it"},
};

const char *jit_remedy_for(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (starts_with(basename(path), runtimes[i].file))
			return runtimes[i].remedy;
	return NULL;
}

static void retire(struct image *image)
{
	if (image)
		image_retire(image);
}

void jit_images_deinit(struct jit_images *images)
{
	retire(images->current);
	retire(images->previous);
	perf_map_release(images->map);
}

/* The owner is read here, since the process may have ended by the time that its map is read. */
void jit_images_start(struct jit_images *images, const struct mapping_source *source,
		      const char *remedy)
{
	pid_t inner_pid = source->pid;
	uid_t owner = UNKNOWN_UID;
	source->read_owner(source->pid, &inner_pid, &owner);
	images->map = perf_map_create(source->pid, inner_pid,
				      remedy
					      ?: "turn on the runtime's support for perf, as "
						 "node --perf-basic-prof does");
	perf_map_set_owner(images->map, owner);
	perf_map_stat(images->map, &images->status);
	images->current = image_for_jit(source->pid, images->map, (uint64_t)images->status.st_size);
}

/* A server may change its user after it has started, and only then write its map. */
static void check_owner(struct jit_images *images, const struct mapping_source *source)
{
	uid_t owner = UNKNOWN_UID;
	source->read_owner(source->pid, &(pid_t){0}, &owner);
	perf_map_set_owner(images->map, owner);
}

static void check_map(struct jit_images *images, const struct mapping_source *source)
{
	int64_t previous_check = images->checked_at;
	images->checked_at = kernel_now();
	struct stat status;
	if (!perf_map_stat(images->map, &status) ||
	    (status.st_size == images->status.st_size && status.st_ino == images->status.st_ino &&
	     nsec_from_timespec(status.st_mtim) == nsec_from_timespec(images->status.st_mtim)))
		return;
	if (status.st_ino != images->status.st_ino)
		check_owner(images, source);
	int64_t age = clock_nsec(CLOCK_REALTIME) - nsec_from_timespec(status.st_mtim);
	images->changed_at = MAX(images->checked_at - MAX(age, 0), previous_check);
	images->status = status;
	retire(images->previous);
	images->previous = images->current;
	images->current = image_for_jit(source->pid, images->map, (uint64_t)status.st_size);
}

struct image *jit_images_at(struct jit_images *images, const struct mapping_source *source,
			    int64_t time_nsec)
{
	time_nsec = time_nsec ?: INT64_MAX;
	if (time_nsec > images->checked_at)
		check_map(images, source);
	return images->previous && time_nsec < images->changed_at ? images->previous
								  : images->current;
}
