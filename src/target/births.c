#include "target/births.h"

#include "base/cleanup.h"

#include <string.h>

enum { MOST_IDS_A_POLL = 256, MOST_POLLS_AN_ID = 64 };

static pid_t read_last_id(const struct birth_watch *watch)
{
	char text[128];
	const char *last =
		procfs_reread(watch->loadavg_fd, text, sizeof text) ? strrchr(text, ' ') : NULL;
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void birth_watch_init(struct birth_watch *watch, pid_t last_id)
{
	*watch = (struct birth_watch){.loadavg_fd = procfs_open("loadavg")};
	watch->last_id = last_id ? last_id : read_last_id(watch);
}

void birth_watch_test(struct birth_watch *watch)
{
	pid_t since = read_last_id(watch) - gettid();
	watch->trusted = since >= 0 && since < MOST_IDS_A_POLL;
}

void birth_watch_deinit(struct birth_watch *watch)
{
	cleanup_close(&watch->loadavg_fd);
	array_deinit(&watch->awaited);
	array_deinit(&watch->births);
}

bool birth_describe(pid_t tid, struct birth *birth)
{
	/* Both keys come early in the file. */
	char status[512];
	AUTO_CLOSE int fd = procfs_open("%d/status", tid);
	if (fd < 0 || !procfs_reread(fd, status, sizeof status))
		return false;
	*birth = (struct birth){
		.tid = tid,
		.pid = (pid_t)procfs_status_number(status, "Tgid"),
		.parent_pid = (pid_t)procfs_status_number(status, "PPid"),
	};
	return birth->pid > 0;
}

bool birth_watch_poll(struct birth_watch *watch)
{
	pid_t first = watch->last_id + 1;
	watch->last_id = read_last_id(watch);
	pid_t born = watch->last_id - first + 1;
	bool complete = born >= 0 && born <= MOST_IDS_A_POLL;
	for (pid_t i = 0; complete && i < born; i++)
		array_push(&watch->awaited, (struct awaited_id){first + i, 0});

	watch->births.count = 0;
	size_t kept = 0;
	array_for_each (awaited, &watch->awaited) {
		struct birth birth;
		if (powerof2(awaited->polls) && birth_describe(awaited->id, &birth))
			array_push(&watch->births, birth);
		else if (awaited->polls++ < MOST_POLLS_AN_ID)
			watch->awaited.items[kept++] = *awaited;
	}
	watch->awaited.count = kept;
	return complete && watch->trusted;
}
