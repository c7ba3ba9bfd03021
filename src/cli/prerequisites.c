#include "cli/prerequisites.h"

#include "image/debuginfod.h"
#include "target/access.h"
#include "target/host.h"
#include "target/perf_ring.h"
#include "target/procfs.h"

bool prerequisites_check_host(const struct record_options *options, struct error *error)
{
	const struct record_settings *settings = &options->settings;
	struct error refusal;
	if (settings->mode == MODE_HEAP && !settings->launched)
		return error_set(error,
				 "--mode heap must preload its shim, so it cannot attach to a "
				 "running process; use --memory, or let sprof start the program");
	if (!host_check(error) || (settings->mode == MODE_CPU && !host_check_cpu_times(error)))
		return false;
	/* A machine's first perf event is slow to open, and a command must not run meanwhile. */
	bool lacks_perf = settings->ptrace != PTRACE_USE_ALWAYS && !perf_ring_allowed(&refusal);
	if (settings->nonblocking && !options->python_only && lacks_perf)
		return error_set(
			error,
			"cannot sample native code without stops: %s; for Python code alone, "
			"add --frames python",
			refusal.message);
	return !settings->debuginfod || debuginfod_check(error);
}

/* An obstacle to stops counts only where they are demanded, or nothing can replace them. */
static bool check_stops(const struct record_settings *settings, struct error *error)
{
	struct error obstacle, refusal;
	if (settings->ptrace == PTRACE_USE_NEVER || access_check_stops(settings->pid, &obstacle))
		return true;
	if (perf_ring_allowed(&refusal))
		return settings->ptrace == PTRACE_USE_AUTO ||
		       error_set(error, "%s, or leave out --ptrace always", obstacle.message);
	return error_set(error,
			 "%s, or for Python code alone use --ptrace never; perf events cannot "
			 "replace stops here: %s",
			 obstacle.message, refusal.message);
}

bool prerequisites_check_target(struct record_settings *settings, pid_t id, struct error *error)
{
	bool allowed = access_check(id, settings->launched, &settings->pid, error) &&
		       check_stops(settings, error);
	/* Any other reason may only follow from a file that could not be opened. */
	return procfs_check_resources(error) && allowed;
}
