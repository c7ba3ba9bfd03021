#include "heap/attach/obstacles.h"

#include "base/cleanup.h"
#include "heap/attach/seccomp.h"
#include "target/procfs.h"

#include <linux/seccomp.h>
#include <string.h>

static bool has_shadow_stack(const char *status)
{
	const char *features = procfs_status_text(status, "x86_Thread_features");
	return features && memmem(features, strcspn(features, "\n"), "shstk", strlen("shstk"));
}

static bool check_thread(const char *status, struct error *error)
{
	if (*procfs_status_text(status, "State") == 'T')
		return error_set(error, "it is stopped; let it go on with fg or kill -CONT first");
	if (has_shadow_stack(status))
		return error_set(error, "it has a shadow stack, with which attaching is untested");
	return procfs_status_number(status, "Seccomp") != SECCOMP_MODE_STRICT ||
	       error_set(error, "it is in seccomp's strict mode, which would kill it");
}

/* Threads with as many filters are taken to have the same ones. */
bool obstacles_check(pid_t pid, bool may_stop, struct error *error)
{
	AUTO_ARRAY pid_list tids = {0};
	AUTO_ARRAY ARRAY(int64_t) counts_checked = {0};
	procfs_list(&tids, "%d/task", pid);
	array_for_each (tid, &tids) {
		AUTO_FREE char *status = procfs_read(NULL, "%d/task/%d/status", pid, *tid);
		const char *state = procfs_status_text(status, "State");
		if (!state || *state == 'Z' || *state == 'X')
			continue;
		if (!check_thread(status, error))
			return false;
		int64_t count = procfs_status_number(status, "Seccomp_filters");
		bool is_checked = procfs_status_number(status, "Seccomp") != SECCOMP_MODE_FILTER;
		array_for_each (checked, &counts_checked)
			is_checked |= *checked == count;
		if (is_checked)
			continue;
		if (!seccomp_allows_shim(pid, *tid, count, may_stop, error))
			return false;
		array_push(&counts_checked, count);
	}
	return true;
}
