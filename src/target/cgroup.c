#include "target/cgroup.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <string.h>

/* The strings of both lie in the text that was read. */
struct mount {
	const char *root;
	const char *folder;
	const char *options; /* NULL in version 2 */
};

struct membership {
	const char *controllers;
	const char *path;
};

void cgroup_list_deinit(cgroup_list *cgroups)
{
	array_for_each (cgroup, cgroups) {
		free(cgroup->controller);
		free(cgroup->path);
	}
	array_deinit(cgroups);
}

/* Whether a list with commas has the word. The empty list has only the empty word. */
static bool lists(const char *list, const char *word)
{
	for (size_t length = strlen(word); list; list = strchr(list, ',')) {
		list += *list == ',';
		if (strncmp(list, word, length) == 0 && (list[length] == ',' || !list[length]))
			return true;
	}
	return false;
}

/* What follows `folder` in the path, which is "" or starts with a slash; or NULL. */
static const char *below(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
	bool is_below =
		strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
	return is_below ? path + length : NULL;
}

/* mountinfo writes blanks and backslashes in octal (mangle_path). */
static const char *unescape(char *text)
{
	for (char *at = text; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
		*at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
	return text;
}

/* ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS */
static bool next_mount(char **mountinfo, struct mount *mount)
{
	enum { ROOT = 3, FOLDER };
	for (char *line; (line = strsep(mountinfo, "\n"));) {
		char *fields[FOLDER + 1], *type = strstr(line, " - cgroup");
		for (int i = 0; type && i <= FOLDER; i++)
			fields[i] = strsep(&line, " ");
		if (!type || !line)
			continue;
		bool is_version_2 = type[strlen(" - cgroup")] == '2';
		*mount = (struct mount){unescape(fields[ROOT]), unescape(fields[FOLDER]),
					is_version_2 ? NULL : strrchr(type, ' ') + 1};
		return true;
	}
	return false;
}

/* ID:CONTROLLERS:PATH */
static bool next_membership(char **text, struct membership *membership)
{
	char *line = strsep(text, "\n");
	strsep(&line, ":");
	membership->controllers = strsep(&line, ":");
	membership->path = line;
	return line != NULL;
}

/* A mount's options hold more than its controllers, and sprof is itself in every hierarchy. */
static char *controller_of(const struct mount *mount)
{
	AUTO_FREE char *own = procfs_read(NULL, "self/cgroup");
	struct membership membership;
	for (char *rest = own; mount->options && next_membership(&rest, &membership);) {
		AUTO_FREE char *first =
			xstrndup(membership.controllers, strcspn(membership.controllers, ","));
		if (lists(mount->options, first))
			return TAKE(first);
	}
	return xstrdup("");
}

static void add_if_mounted(cgroup_list *found, const struct mount *mount, const char *folder)
{
	AUTO_FREE char *real = realpath(folder, NULL);
	const char *rest = real ? below(mount->folder, real) : NULL;
	AUTO_FREE char *members = xasprintf("%s/cgroup.procs", folder);
	if (!rest || access(members, F_OK) != 0)
		return;
	const char *root = *rest && strcmp(mount->root, "/") == 0 ? "" : mount->root;
	array_push(found, (struct cgroup){controller_of(mount), xasprintf("%s%s", root, rest)});
}

static char *folder_in(const struct mount *mount, const char *path)
{
	const char *rest = below(mount->root, path);
	return rest ? xasprintf("%s%s", mount->folder, rest) : NULL;
}

bool cgroup_find(const char *path, cgroup_list *found, struct error *error)
{
	AUTO_FREE char *mountinfo = procfs_read(NULL, "self/mountinfo");
	AUTO_FREE char *absolute = xasprintf("/%s", path + strspn(path, "/"));
	AUTO_ARRAY ARRAY(struct mount) mounts = {0};
	struct mount next;
	for (char *rest = mountinfo; next_mount(&rest, &next);)
		array_push(&mounts, next);
	if (mounts.count == 0)
		return error_set(error, "--cgroup needs a cgroup file system, and none is mounted; "
					"mount one at /sys/fs/cgroup");

	size_t before = found->count;
	array_for_each (mount, &mounts)
		add_if_mounted(found, mount, path);
	for (int version = 2; version >= 1 && found->count == before && *path; version--) {
		array_for_each (mount, &mounts) {
			AUTO_FREE char *folder = folder_in(mount, absolute);
			if (folder && version == (mount->options ? 1 : 2))
				add_if_mounted(found, mount, folder);
		}
	}
	return found->count > before ||
	       error_set(
		       error,
		       "there is no cgroup '%s'; give its folder under /sys/fs/cgroup, or its path "
		       "as /proc/PID/cgroup or systemd-cgls shows it",
		       path);
}

bool cgroups_contain(const cgroup_list *cgroups, pid_t pid)
{
	AUTO_FREE char *text = procfs_read(NULL, "%d/cgroup", pid);
	struct membership membership;
	for (char *rest = text; next_membership(&rest, &membership);)
		array_for_each (cgroup, cgroups)
			if (lists(membership.controllers, cgroup->controller) &&
			    below(cgroup->path, membership.path))
				return true;
	return false;
}

/* Higher is better. Where both versions are mounted, services may be known to only one. */
static int rank_of(const struct membership *membership)
{
	if (strcmp(membership->path, "/") == 0)
		return 1;
	if (!*membership->controllers)
		return 4;
	return lists(membership->controllers, "name=systemd") ? 3 : 2;
}

struct process_cgroups process_cgroups_read(pid_t pid)
{
	AUTO_FREE char *text = procfs_read(NULL, "%d/cgroup", pid);
	const char *shown = NULL, *cpu = NULL;
	struct membership membership;
	int best_rank = 0;
	for (char *rest = text; next_membership(&rest, &membership);) {
		if (lists(membership.controllers, "cpu") || (!cpu && !*membership.controllers))
			cpu = membership.path;
		if (rank_of(&membership) > best_rank) {
			best_rank = rank_of(&membership);
			shown = membership.path;
		}
	}
	return (struct process_cgroups){shown ? xstrdup(shown) : NULL, cpu ? xstrdup(cpu) : NULL};
}

void process_cgroups_deinit(struct process_cgroups *cgroups)
{
	free(TAKE(cgroups->shown));
	free(TAKE(cgroups->cpu));
}

char *cgroup_cpu_folder(const char *path)
{
	AUTO_FREE char *mountinfo = procfs_read(NULL, "self/mountinfo");
	char *folder = NULL;
	struct mount mount;
	for (char *rest = mountinfo; next_mount(&rest, &mount);) {
		if (mount.options ? lists(mount.options, "cpu") : !folder) {
			free(folder);
			folder = folder_in(&mount, path);
		}
	}
	return folder;
}

static int64_t read_key(const char *text, const char *key)
{
	const char *line = strstr(text, key);
	return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

struct cpu_throttling cgroup_read_throttling(const char *folder)
{
	char text[1024];
	AUTO_FREE char *path = xasprintf("%s/cpu.stat", folder);
	AUTO_CLOSE int fd = procfs_open_path(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || !procfs_reread(fd, text, sizeof text))
		return (struct cpu_throttling){0};
	/* Version 1 counts nanoseconds, under another key. */
	return (struct cpu_throttling){read_key(text, "nr_periods "),
				       read_key(text, "nr_throttled "),
				       read_key(text, "throttled_usec ") +
					       read_key(text, "throttled_time ") / NSEC_PER_USEC};
}
