/* Which processes the user has asked for: those with these ids, and any that a selector matches. */
#pragma once

#include "base/pattern.h"
#include "target/cgroup.h"
#include "target/kernel.h"

/* All zeros selects nothing. The texts are borrowed. */
struct selection {
	pid_list pids;
	pattern_list names;
	ARRAY(const char *) cgroup_paths;
	bool all;

	cgroup_list cgroups; /* once the paths are resolved */
};

void selection_deinit(struct selection *selection);

/* As for pgrep: an extended regular expression, found anywhere in a process's name. */
bool selection_add_name(struct selection *selection, const char *pattern, struct error *error);
bool selection_resolve_cgroups(struct selection *selection, struct error *error);

/* Whether processes that start later may match. */
static inline bool selection_has_selectors(const struct selection *selection)
{
	return selection->all || selection->names.count + selection->cgroup_paths.count > 0;
}

/* The one process that was asked for, or 0. */
static inline pid_t selection_single_pid(const struct selection *selection)
{
	bool is_single = selection->pids.count == 1 && !selection_has_selectors(selection);
	return is_single ? selection->pids.items[0] : 0;
}

/* Whether a selector matches the process. */
bool selection_matches(const struct selection *selection, pid_t pid, const char *name);
/* The same, as far as the name can tell. */
bool selection_may_match(const struct selection *selection, const char *name);

/* The options that would select the same, as a new string. */
char *selection_describe(const struct selection *selection);
