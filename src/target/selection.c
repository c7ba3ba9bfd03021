#include "target/selection.h"

#include "base/alloc.h"

#include <stdio.h>

void selection_deinit(struct selection *selection)
{
	array_deinit(&selection->pids);
	pattern_list_deinit(&selection->names);
	array_deinit(&selection->cgroup_paths);
	cgroup_list_deinit(&selection->cgroups);
}

bool selection_add_name(struct selection *selection, const char *pattern, struct error *error)
{
	if (!*pattern)
		return error_set(error, "--name is empty; give a pattern, or use --all");
	struct error reason;
	return pattern_list_add(&selection->names, pattern, &reason) ||
	       error_set(error,
			 "--name '%s' is not an extended regular expression: %s; write it as "
			 "for pgrep",
			 pattern, reason.message);
}

bool selection_resolve_cgroups(struct selection *selection, struct error *error)
{
	array_for_each (path, &selection->cgroup_paths)
		if (!cgroup_find(*path, &selection->cgroups, error))
			return false;
	return true;
}

/* Unlike pattern_list_matches, this takes an empty name, which a process may give itself. */
static bool matches_name(const struct selection *selection, const char *name)
{
	array_for_each (pattern, &selection->names)
		if (regexec(pattern->compiled, name, 0, NULL, 0) == 0)
			return true;
	return false;
}

bool selection_may_match(const struct selection *selection, const char *name)
{
	return selection->all || selection->cgroups.count > 0 || matches_name(selection, name);
}

bool selection_matches(const struct selection *selection, pid_t pid, const char *name)
{
	return selection->all || matches_name(selection, name) ||
	       (selection->cgroups.count > 0 && cgroups_contain(&selection->cgroups, pid));
}

char *selection_describe(const struct selection *selection)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		out_of_memory();
	array_for_each (pid, &selection->pids)
		fprintf(out, "%s%d", pid == selection->pids.items ? "--pid " : ",", *pid);
	array_for_each (name, &selection->names)
		fprintf(out, "%s--name %s", ftell(out) ? " " : "", name->text);
	array_for_each (path, &selection->cgroup_paths)
		fprintf(out, "%s--cgroup %s", ftell(out) ? " " : "", *path);
	if (selection->all)
		fprintf(out, "%s--all", ftell(out) ? " " : "");
	fclose(out);
	return text;
}
