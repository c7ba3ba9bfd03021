#include "target/file_locks.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>

enum { MOST_KNOWN_DESCRIPTORS = 64, MOST_DESCRIPTORS_SEARCHED = 4096 };

static int64_t origin_of(const struct flock *range, pid_t tid, int fd, const char *info)
{
	if (range->l_whence == SEEK_END)
		return procfs_stat_fd(tid, fd).st_size;
	return range->l_whence == SEEK_CUR ? procfs_status_number(info, "pos") : 0;
}

bool file_lock_of_call(struct file_lock *request, const struct memory *memory, pid_t pid, pid_t tid,
		       const struct blocked_call *call)
{
	int fd = (int)call->arguments[0];
	AUTO_FREE char *info = procfs_read(NULL, "%d/fdinfo/%d", tid, fd);
	/* From Linux 5.14 it is there. stat asks the file system, which may be slow or hang. */
	const char *listed = procfs_status_text(info, "ino");
	uint64_t inode = listed ? strtoull(listed, NULL, 10) : procfs_stat_fd(tid, fd).st_ino;
	*request = (struct file_lock){
		inode, 0, INT64_MAX, pid, true, false, (call->arguments[1] & LOCK_EX) != 0};
	if (!inode || call->number == SYS_flock)
		return inode != 0;
	struct flock range;
	int64_t start, end;
	if (!memory_read(memory, call->arguments[2], &range, sizeof range) ||
	    __builtin_add_overflow(origin_of(&range, tid, fd, info), range.l_start, &start) ||
	    __builtin_add_overflow(start, range.l_len, &end) || MIN(start, end) < 0)
		return false;
	request->first = MIN(start, end);
	request->last = range.l_len ? MAX(start, end) - 1 : INT64_MAX;
	request->is_flock = false;
	request->is_of_process = (int)call->arguments[1] == F_SETLKW;
	request->is_exclusive = range.l_type == F_WRLCK;
	return true;
}

/* What follows the number in "1: FLOCK  ADVISORY  WRITE 123 08:01:456 0 EOF" (lock_get_status). */
static bool parse_lock(char *text, struct file_lock *lock)
{
	enum { KIND, ADVISORY, ACCESS, PID, FILE_ID, FIRST, LAST, WORDS };
	char *words[WORDS], *rest;
	for (int i = 0; i < WORDS; i++)
		if (!(words[i] = strtok_r(i ? NULL : text, " ", &rest)))
			return false;
	const char *inode = strrchr(words[FILE_ID], ':');
	*lock = (struct file_lock){
		.inode = inode ? strtoull(inode + 1, NULL, 10) : 0,
		.first = strtoll(words[FIRST], NULL, 10),
		.last = strcmp(words[LAST], "EOF") == 0 ? INT64_MAX
							: strtoll(words[LAST], NULL, 10),
		.pid = (pid_t)strtol(words[PID], NULL, 10),
		.is_flock = strcmp(words[KIND], "FLOCK") == 0,
		.is_of_process = strcmp(words[KIND], "POSIX") == 0,
		.is_exclusive = strcmp(words[ACCESS], "WRITE") == 0,
	};
	return lock->is_flock || lock->is_of_process || strcmp(words[KIND], "OFDLCK") == 0;
}

static bool conflicts(const struct file_lock *held, const struct file_lock *request)
{
	bool is_own = held->is_of_process && request->is_of_process && held->pid == request->pid;
	return held->inode == request->inode && held->is_flock == request->is_flock && !is_own &&
	       (held->is_exclusive || request->is_exclusive) && held->first <= request->last &&
	       request->first <= held->last;
}

static bool is_known(const open_file_list *known, struct open_file file)
{
	array_for_each (other, known)
		if (other->pid == file.pid && other->fd == file.fd)
			return true;
	return false;
}

/* fdinfo lists the locks that were taken through that open file. */
static bool find_conflict(const struct file_lock *request, struct open_file file,
			  struct file_lock *held)
{
	AUTO_FREE char *info = procfs_read(NULL, "%d/fdinfo/%d", file.pid, file.fd);
	for (char *rest = info, *line; (line = strsep(&rest, "\n"));) {
		char *text = starts_with(line, "lock:") ? strchr(line, ' ') : NULL;
		if (text && parse_lock(text, held) && conflicts(held, request))
			return true;
	}
	return false;
}

void file_lock_find_descriptors(const struct file_lock *request, pid_t pid, open_file_list *known)
{
	AUTO_ARRAY pid_list fds = {0};
	procfs_list(&fds, "%d/fd", pid);
	for (size_t i = 0; i < MIN(fds.count, MOST_DESCRIPTORS_SEARCHED); i++) {
		struct open_file file = {pid, fds.items[i]};
		struct file_lock held;
		if (is_known(known, file) || !find_conflict(request, file, &held))
			continue;
		if (known->count == MOST_KNOWN_DESCRIPTORS)
			array_swap_remove(known, 0);
		array_push(known, file);
	}
}

file_holder_list file_lock_holders_among(const struct file_lock *request,
					 const open_file_list *known, bool all)
{
	file_holder_list holders = {0};
	array_for_each (file, known) {
		struct file_lock held;
		if (!find_conflict(request, *file, &held))
			continue;
		array_push(&holders, (struct file_holder){file->pid, held.pid});
		if (held.pid == file->pid && !all)
			break;
	}
	return holders;
}

/* Each lock is followed by the requests that wait for it, as "1: -> FLOCK ...". */
pid_t file_lock_holder_of_any_process(const struct file_lock *request)
{
	AUTO_FREE char *list = procfs_read(NULL, "locks");
	struct file_lock held = {0}, waiting;
	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, "->"), *text = strchr(line, ' ');
		if (!arrow && !(text && parse_lock(text, &held)))
			held = (struct file_lock){0};
		else if (arrow && parse_lock(arrow + strlen("->"), &waiting) &&
			 (waiting.pid == request->pid || waiting.pid < 0) &&
			 conflicts(&held, request))
			return held.pid > 0 && kernel_getpgid(held.pid) >= 0 ? held.pid : 0;
	}
	return 0;
}
