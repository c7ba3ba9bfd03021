#include "record/source/resident_reader.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"

/* Explicit huge pages show only in `status`, so it is read this often even without a change. */
enum { READS_PER_STATUS = 32, KIB = 1024 };

void resident_reader_init(struct resident_reader *reader, pid_t pid, pid_t tid,
			  struct fd_budget *budget)
{
	*reader = (struct resident_reader){.statm_fd = -1, .status_fd = -1};
	thread_files_init(&reader->files, pid, tid, budget);
}

void resident_reader_deinit(struct resident_reader *reader)
{
	thread_files_close(&reader->files, &reader->statm_fd);
	thread_files_close(&reader->files, &reader->status_fd);
}

static uint64_t status_bytes(const char *status, const char *key)
{
	int64_t kib = procfs_status_number(status, key);
	return (uint64_t)MAX(kib, 0) * KIB;
}

static bool read_status(struct resident_reader *reader)
{
	/* The sizes follow the list of groups, which is long for some users. */
	char status[16384];
	if (!thread_files_read(&reader->files, &reader->status_fd, "status", status,
			       sizeof status) ||
	    !procfs_status_text(status, "RssAnon"))
		return false;
	reader->hugetlb_bytes = status_bytes(status, "HugetlbPages");
	reader->level.anonymous_bytes = status_bytes(status, "RssAnon") + reader->hugetlb_bytes;
	reader->level.file_bytes = status_bytes(status, "RssFile");
	reader->level.shared_bytes = status_bytes(status, "RssShmem");
	return true;
}

/* `statm` is several times cheaper than `status`, but adds file and shared pages together. */
bool resident_reader_read(struct resident_reader *reader)
{
	char statm[160], *next = statm;
	if (!thread_files_read(&reader->files, &reader->statm_fd, "statm", statm, sizeof statm) ||
	    strtoull(next, &next, 10) == 0)
		return false;
	uint64_t resident = strtoull(next, &next, 10), nonanonymous = strtoull(next, &next, 10);

	if (reader->reads++ % READS_PER_STATUS == 0 || reader->hugetlb_bytes > 0 ||
	    nonanonymous != reader->nonanonymous_pages) {
		reader->nonanonymous_pages = nonanonymous;
		return read_status(reader);
	}
	reader->level.anonymous_bytes = (resident - nonanonymous) * (uint64_t)getpagesize();
	return true;
}

/* It is what one page table maps: a page of 8-byte entries, each for one page. */
uint64_t huge_page_bytes(void)
{
	uint64_t page = (uint64_t)getpagesize();
	return page / sizeof(uint64_t) * page;
}

/* Two batches, whose size in pages is percpu_counter_batch. */
uint64_t level_error_bytes(void)
{
	enum { LEAST_BATCH = 32 };
	return 2 * (uint64_t)(MAX(2 * sysconf(_SC_NPROCESSORS_ONLN), LEAST_BATCH) * getpagesize());
}

bool is_steep(uint64_t bytes, int64_t nsec)
{
	enum { STEEP_BYTES_PER_MSEC = 128 * KIB };
	return bytes > (uint64_t)(MAX(nsec / NSEC_PER_MSEC, 1)) * STEEP_BYTES_PER_MSEC;
}
