#include "record/rss_gauge.h"

#include "base/cleanup.h"
#include "target/procfs.h"

/* Explicit huge pages show only in `status`, so it is read this often even without a change. */
enum { READS_PER_STATUS = 32, KIB = 1024 };

void rss_gauge_init(struct rss_gauge *gauge, pid_t pid, pid_t tid, struct fd_budget *budget)
{
	*gauge = (struct rss_gauge){.statm_fd = -1, .status_fd = -1};
	task_init(&gauge->task, pid, tid, budget);
}

void rss_gauge_deinit(struct rss_gauge *gauge)
{
	task_close_file(&gauge->task, &gauge->statm_fd);
	task_close_file(&gauge->task, &gauge->status_fd);
}

static uint64_t status_bytes(const char *status, const char *key)
{
	int64_t kib = procfs_status_number(status, key);
	return (uint64_t)MAX(kib, 0) * KIB;
}

static bool read_status(struct rss_gauge *gauge)
{
	/* The sizes follow the list of groups, which is long for some users. */
	char status[16384];
	if (!task_read_file(&gauge->task, &gauge->status_fd, "status", status, sizeof status) ||
	    !procfs_status_text(status, "RssAnon"))
		return false;
	gauge->hugetlb_bytes = status_bytes(status, "HugetlbPages");
	gauge->level.anonymous_bytes = status_bytes(status, "RssAnon") + gauge->hugetlb_bytes;
	gauge->level.file_bytes = status_bytes(status, "RssFile");
	gauge->level.shared_bytes = status_bytes(status, "RssShmem");
	return true;
}

/* `statm` is several times cheaper than `status`, but adds file and shared pages together. */
bool rss_gauge_read(struct rss_gauge *gauge)
{
	char statm[160], *next = statm;
	if (!task_read_file(&gauge->task, &gauge->statm_fd, "statm", statm, sizeof statm) ||
	    strtoull(next, &next, 10) == 0)
		return false;
	uint64_t resident = strtoull(next, &next, 10), nonanonymous = strtoull(next, &next, 10);

	if (gauge->reads++ % READS_PER_STATUS == 0 || gauge->hugetlb_bytes > 0 ||
	    nonanonymous != gauge->nonanonymous_pages) {
		gauge->nonanonymous_pages = nonanonymous;
		return read_status(gauge);
	}
	gauge->level.anonymous_bytes = (resident - nonanonymous) * (uint64_t)getpagesize();
	return true;
}

/* One entry of the last page table but one: a page of 8-byte entries, each for a page. */
uint64_t rss_huge_page_bytes(void)
{
	uint64_t page = (uint64_t)getpagesize();
	return page / sizeof(uint64_t) * page;
}
