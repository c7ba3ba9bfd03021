#include "target/wait_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "target/pid_namespace.h"
#include "target/process_stat.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <limits.h>

static const char *const standard_streams[] = {"standard input", "standard output",
					       "standard error"};

static void check_process(struct waiting_process *process)
{
	if (process->was_checked)
		return;
	process->was_checked = true;
	process->lends_sockets = socket_may_be_borrowed_from(process->pid);
	process->has_own_pids = pid_namespace_of(process->pid) != pid_namespace_of(getpid());
}

/* Without the numbers of inodes, which would make each pipe a name of its own. */
static struct wait_name name_descriptor(struct waiting_process *process, pid_t tid, int fd,
					struct socket_names *sockets)
{
	static const char socket_prefix[] = "socket:[", anonymous_prefix[] = "anon_inode:";
	AUTO_FREE char *link = procfs_link("%d/fd/%d", tid, fd);
	struct wait_name name = {.is_final = true};
	if (!link || *link == '/') {
		name.text = TAKE(link);
	} else if (starts_with(link, socket_prefix)) {
		check_process(process);
		struct target_socket socket = {process->pid, tid, fd,
					       strtoull(link + strlen(socket_prefix), NULL, 10),
					       process->lends_sockets};
		name.text = socket_name(sockets, &socket, &name.is_final);
	} else if (starts_with(link, anonymous_prefix)) {
		const char *kind = link + strlen(anonymous_prefix);
		kind += *kind == '[';
		name.text = xstrndup(kind, strcspn(kind, "]"));
	} else {
		link[strcspn(link, ":")] = '\0';
		name.text = (size_t)fd < COUNT_OF(standard_streams)
				    ? xasprintf("%s (%s)", link, standard_streams[fd])
				    : TAKE(link);
	}
	return name;
}

static struct wait_name name_descriptors(const struct waited_object *object,
					 struct waiting_process *process, pid_t tid,
					 struct socket_names *sockets)
{
	struct wait_name all = name_descriptor(process, tid, object->fds[0], sockets);
	for (size_t i = 1; i < object->fd_count && all.text; i++) {
		struct wait_name next = name_descriptor(process, tid, object->fds[i], sockets);
		AUTO_FREE char *before = all.text, *added = next.text;
		all.text = added ? xasprintf("%s or %s", before, added) : NULL;
		all.is_final &= next.is_final;
	}
	return all;
}

static char *name_path(const struct waited_object *object, pid_t tid)
{
	struct process_memory process = process_memory_of(tid);
	char path[PATH_MAX];
	/* A read ends at the first page that is lacking, and a short path may come just before one.
	 */
	size_t size = memory_read_some(&process.memory, object->path_address, path, sizeof path);
	if (!memchr(path, '\0', size))
		return NULL;
	if (*path == '/')
		return xstrdup(path);
	AUTO_FREE char *folder = object->fds[0] == AT_FDCWD
					 ? procfs_link("%d/cwd", tid)
					 : procfs_link("%d/fd/%d", tid, object->fds[0]);
	if (!folder || !*path)
		return TAKE(folder);
	return xasprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", path);
}

bool wait_needs_only_child(const struct waited_object *object, struct waiting_process *process)
{
	check_process(process);
	return !object->inner_child || process->has_own_pids;
}

/* A child has its parent's name until it calls exec, which it may not have come to. */
static struct wait_name name_child(const struct waited_object *object,
				   struct waiting_process *process)
{
	pid_t pid =
		wait_needs_only_child(object, process) ? process->only_child : object->inner_child;
	struct process_stat child;
	if (!pid && object->inner_child)
		return (struct wait_name){
			xasprintf("child %d in its namespace", object->inner_child), false};
	if (!pid)
		return (struct wait_name){xstrdup("any child"), false};
	if (!process_stat_read(pid, &child) || child.is_before_exec)
		return (struct wait_name){xasprintf("child %d", pid), false};
	return (struct wait_name){xasprintf("child %d (%s)", pid, child.name), true};
}

struct wait_name wait_name_of(const struct waited_object *object, struct waiting_process *process,
			      pid_t tid, struct socket_names *sockets)
{
	AUTO_FREE char *path = NULL;
	switch (object->kind) {
	case WAITED_DESCRIPTORS:
		return name_descriptors(object, process, tid, sockets);
	case WAITED_PATH:
		return (struct wait_name){name_path(object, tid), true};
	case WAITED_CHILD:
		return name_child(object, process);
	case WAITED_FILE_LOCK:
		path = procfs_link("%d/fd/%d", tid, object->fds[0]);
		return (struct wait_name){path ? xasprintf("file lock %s", path) : NULL, true};
	default:
		return (struct wait_name){NULL, true};
	}
}
