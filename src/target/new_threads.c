#include "target/new_threads.h"

#include "base/cleanup.h"

#include <string.h>

enum { MOST_IDS_A_POLL = 256, MOST_POLLS_AN_ID = 64 };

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
	pid_t since = read_last_id(watch) - gettid();
	watch->trusted = since >= 0 && since < MOST_IDS_A_POLL;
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
		array_push(&watch->awaited, (struct awaited_id){first + i, 0});

	watch->found.count = 0;
	size_t kept = 0;
	array_for_each (awaited, &watch->awaited) {
		struct thread_ids ids;
		if (powerof2(awaited->polls) && thread_ids_read(awaited->id, &ids))
			array_push(&watch->found, ids);
		else if (awaited->polls++ < MOST_POLLS_AN_ID)
			watch->awaited.items[kept++] = *awaited;
	}
	watch->awaited.count = kept;
	return complete && watch->trusted;
}
