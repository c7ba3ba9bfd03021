#include "target/new_threads.h"

#include "base/cleanup.h"
#include "target/kernel.h"
#include "target/old_headers.h"

#include <errno.h>
#include <string.h>

enum { MOST_IDS_A_POLL = 4096, MOST_IDS_AT_THE_START = 256, MOST_POLLS_AN_ID = 64 };

static pid_t read_last_id(const struct new_thread_watch *watch)
{
	char text[128];
	const char *last =
		procfs_reread(watch->loadavg_fd, text, sizeof text) ? strrchr(text, ' ') : NULL;
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void new_thread_watch_init(struct new_thread_watch *watch, pid_t last_id)
{
	*watch = (struct new_thread_watch){.loadavg_fd = procfs_open("loadavg")};
	watch->last_id = last_id ? last_id : read_last_id(watch);
}

void new_thread_watch_test(struct new_thread_watch *watch)
{
	pid_t since = read_last_id(watch) - own_tid();
	watch->trusted = since >= 0 && since < MOST_IDS_AT_THE_START;
}

void new_thread_watch_deinit(struct new_thread_watch *watch)
{
	cleanup_close(&watch->loadavg_fd);
	array_deinit(&watch->awaited);
	array_deinit(&watch->found);
}

bool thread_ids_read(pid_t tid, struct thread_ids *ids)
{
	/* Both keys come early in the file. */
	char status[512];
	AUTO_CLOSE int fd = procfs_open("%d/status", tid);
	if (fd < 0 || !procfs_reread(fd, status, sizeof status))
		return false;
	*ids = (struct thread_ids){
		.tid = tid,
		.pid = (pid_t)procfs_status_number(status, "Tgid"),
		.parent_pid = (pid_t)procfs_status_number(status, "PPid"),
	};
	return ids->pid > 0;
}

bool new_thread_watch_poll(struct new_thread_watch *watch)
{
	pid_t first = watch->last_id + 1;
	watch->last_id = read_last_id(watch);
	pid_t new_ids = watch->last_id - first + 1;
	bool complete = new_ids >= 0 && new_ids <= MOST_IDS_A_POLL;
	for (pid_t i = 0; complete && i < new_ids; i++)
		array_push(&watch->awaited, (struct awaited_id){.id = first + i});
	return complete && watch->trusted;
}

/* On a busy machine most new ids are gone already, and this is far cheaper than to ask /proc. */
static bool is_in_use(pid_t id)
{
	return kernel_getpgid(id) >= 0 || errno != ESRCH;
}

void new_thread_watch_read(struct new_thread_watch *watch)
{
	watch->found.count = 0;
	size_t kept = 0;
	array_for_each (awaited, &watch->awaited) {
		struct thread_ids ids;
		if (awaited->is_known)
			continue;
		if (awaited_id_is_due(awaited) && is_in_use(awaited->id) &&
		    thread_ids_read(awaited->id, &ids))
			array_push(&watch->found, ids);
		else if (awaited->polls++ < MOST_POLLS_AN_ID)
			watch->awaited.items[kept++] = *awaited;
	}
	watch->awaited.count = kept;
}
