#include "cli/prerequisites.h"

#include "image/debuginfod.h"
#include "target/access.h"
#include "target/host.h"
#include "target/kernel_stacks.h"
#include "target/perf_ring.h"
#include "target/procfs.h"

/* The symbols take a while to read, and a command must not run meanwhile. */
static bool prepare_kernel_frames(struct record_settings *settings, struct error *error)
{
	if (kernel_stacks_check(settings->mode != MODE_CPU, error))
		settings->kernel_symbols = kernel_symbols_load(error);
	return settings->kernel_symbols != NULL;
}

bool prerequisites_check_host(struct record_options *options, struct error *error)
{
	struct record_settings *settings = &options->settings;
	struct error refusal;
	if (settings->mode == MODE_HEAP && selection_has_selectors(&settings->selection))
		return error_set(error,
				 "--mode heap changes the processes that it samples, so each "
				 "must be named; use --pid, or --memory");
	if (!host_check(error) || (settings->mode == MODE_CPU && !host_check_cpu_times(error)))
		return false;
	/* A machine's first perf event is slow to open, and a command must not run meanwhile. */
	bool lacks_perf = settings->ptrace != PTRACE_USE_ALWAYS && !perf_ring_allowed(&refusal);
	if (settings->nonblocking && !options->interpreted_only && lacks_perf)
		return error_set(
			error,
			"cannot sample native code without stops: %s; for Python code alone, "
			"add --frames python, and for Ruby, PHP or Perl, --frames auto",
			refusal.message);
	if (settings->kernel && !prepare_kernel_frames(settings, error))
		return false;
	return !settings->debuginfod || debuginfod_check(error);
}

/* An obstacle to stops counts only where they are demanded, or nothing can replace them. */
static bool check_stops(const struct record_settings *settings, pid_t pid, struct error *error)
{
	struct error obstacle, refusal;
	if (settings->ptrace == PTRACE_USE_NEVER || access_check_stops(pid, &obstacle))
		return true;
	if (perf_ring_allowed(&refusal))
		return settings->ptrace == PTRACE_USE_AUTO ||
		       error_set(error, "%s, or leave out --ptrace always", obstacle.message);
	return error_set(error,
			 "%s, or for interpreted code alone use --ptrace never; perf events cannot "
			 "replace stops here: %s",
			 obstacle.message, refusal.message);
}

static bool check_process(const struct record_settings *settings, pid_t *id, struct error *error)
{
	bool allowed = access_check(*id, settings->launched, id, error) &&
		       check_stops(settings, *id, error);
	/* Any other reason may only follow from a file that could not be opened. */
	return procfs_check_resources(error) && allowed;
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static void remove_repeats(pid_list *pids)
{
	size_t kept = 0;
	array_sort(pids, compare_pids);
	array_for_each (pid, pids)
		if (kept == 0 || *pid != pids->items[kept - 1])
			pids->items[kept++] = *pid;
	pids->count = kept;
}

bool prerequisites_check_targets(struct record_settings *settings, struct error *error)
{
	struct selection *selection = &settings->selection;
	array_for_each (id, &selection->pids)
		if (!check_process(settings, id, error))
			return false;
	remove_repeats(&selection->pids);
	return selection_resolve_cgroups(selection, error);
}
