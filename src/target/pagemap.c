#include "target/pagemap.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/procfs.h"

#include <sys/ioctl.h>

/* The bits of an entry (Documentation/admin-guide/mm/pagemap.rst). */
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_FROM_FILE (UINT64_C(1) << 61)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)

/* PAGEMAP_SCAN came with Linux 6.7, so older headers lack it. */
struct scan_request {
	uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
	uint64_t inverted, all_of, any_of, returned;
};

struct scanned_region {
	uint64_t start, end, categories;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
enum { CATEGORY_HUGE = 1 << 6 };

int pagemap_open(pid_t tid)
{
	return procfs_open("%d/pagemap", tid);
}

static bool read_entries(int fd, uint64_t address, uint64_t *entries, size_t count)
{
	off_t offset = (off_t)(address / (uint64_t)getpagesize() * sizeof *entries);
	size_t size = count * sizeof *entries;
	return kernel_pread(fd, entries, size, offset) == (ssize_t)size;
}

enum page_state pagemap_state(int fd, uint64_t address)
{
	uint64_t entry;
	if (!read_entries(fd, address, &entry, 1))
		return PAGE_UNKNOWN;
	if (!(entry & (ENTRY_PRESENT | ENTRY_SWAPPED)))
		return PAGE_ABSENT;
	if (entry & ENTRY_FROM_FILE)
		return PAGE_FROM_FILE;
	return entry & (ENTRY_EXCLUSIVE | ENTRY_SWAPPED) ? PAGE_PRIVATE : PAGE_BORROWED;
}

/* A loop meets a huge page at one of its ends, and all of it is present from then on. */
static bool looks_huge(int fd, uint64_t address, uint64_t huge_page_bytes)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), offset = address % huge_page_bytes;
	size_t count = huge_page_bytes / page_bytes, index = offset / page_bytes;
	if (index != 0 && index != count - 1)
		return false;
	AUTO_FREE uint64_t *entries = xcalloc(count, sizeof *entries);
	bool is_whole = read_entries(fd, address - offset, entries, count);
	for (size_t i = 0; i < count; i++)
		is_whole = is_whole && entries[i] & ENTRY_PRESENT;
	return is_whole;
}

bool pagemap_is_huge(int fd, uint64_t address, uint64_t huge_page_bytes, bool may_guess)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), start = address - address % page_bytes;
	struct scanned_region region;
	struct scan_request request = {
		.size = sizeof request,
		.start = start,
		.end = start + page_bytes,
		.regions = (uintptr_t)&region,
		.region_count = 1,
		.all_of = CATEGORY_HUGE,
		.returned = CATEGORY_HUGE,
	};
	int regions = kernel_ioctl(fd, SCAN_PAGES, &request);
	return regions < 0 ? may_guess && looks_huge(fd, address, huge_page_bytes) : regions > 0;
}
