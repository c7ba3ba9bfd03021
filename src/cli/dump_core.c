#include "cli/dump_core.h"

#include "base/cleanup.h"
#include "cli/message.h"
#include "cli/session.h"
#include "core/snapshot.h"
#include "image/debuginfod.h"

#include <sys/stat.h>

static bool check_place(const char *option, const char *path, mode_t type, struct error *error)
{
	struct stat status;
	if (!path)
		return true;
	if (stat(path, &status) != 0 || access(path, type == S_IFDIR ? X_OK : R_OK) != 0)
		return error_set_errno(error, "cannot open %s %s", option, path);
	return (status.st_mode & S_IFMT) == type ||
	       error_set(error, "%s %s is not a %s", option, path,
			 type == S_IFDIR ? "directory; name the one that stands for / or holds the "
					   "libraries"
					 : "regular file; name the program that the core is of");
}

static bool read_core(const struct record_options *options, struct sink *sink, struct error *error)
{
	const struct record_settings *settings = &options->settings;
	struct core_request request = {
		.path = options->core.path,
		.places = {.program = options->core.program, .sysroot = options->core.sysroot},
		.frames = settings->frames,
		.locals = settings->locals,
		.debuginfod = settings->debuginfod,
		.keeps_times = settings->raw,
		.interval_usec = settings->interval_usec,
		.labels = settings->labels.items,
		.label_count = settings->labels.count,
	};
	AUTO(core_file_deinit) struct core_file core;
	if (!core_file_open(&core, request.path, error) ||
	    !check_place("--exe", request.places.program, S_IFREG, error) ||
	    !check_place("--sysroot", request.places.sysroot, S_IFDIR, error) ||
	    (request.debuginfod && !debuginfod_check(error)))
		return false;
	request.places.debuginfod = request.debuginfod ? debuginfod_create() : NULL;
	bool written = core_snapshot(&core, &request, sink, error);
	debuginfod_destroy(request.places.debuginfod);
	return written;
}

int dump_core(const struct record_options *options, struct sink *sink)
{
	if (!sink)
		return EXIT_FAILURE;
	/* They become errors of write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct error error = {0};
	sink = sink_with_console(sink);
	bool succeeded = read_core(options, sink, &error) || error.number == EPIPE;
	sink_destroy(sink);
	if (!succeeded)
		say("%s", error.message);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
