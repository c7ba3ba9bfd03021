#include "record/source/touched_pages.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/account/growth.h"
#include "record/source/resident_reader.h"

/* On a crowded CPU, with a huge page to clear. */
#define LONGEST_FAULT_NSEC (200 * NSEC_PER_MSEC)

void page_reader_close(struct page_reader *reader)
{
	reader->budget->left += reader->fd >= 0;
	cleanup_close(&reader->fd);
}

enum page_state page_reader_state(struct page_reader *reader, uint64_t address)
{
	const struct thread *thread = reader->fd < 0 ? process_any_thread(reader->process) : NULL;
	if (thread) {
		reader->fd = pagemap_open(thread->files.tid);
		reader->budget->left -= reader->fd >= 0;
	}
	return pagemap_state(reader->fd, address);
}

static int by_time(const void *left, const void *right)
{
	const struct touch *a = left, *b = right;
	return COMPARE(a->time_nsec, b->time_nsec);
}

static bool is_last_of_thread(const touch_list *touches, const struct touch *touch)
{
	for (size_t i = (size_t)(touch - touches->items) + 1; i < touches->count; i++)
		if (touches->items[i].thread.tid == touch->thread.tid)
			return false;
	return true;
}

/* A huge page takes one fault. */
static bool is_alone_in_range(const touch_list *touches, const struct touch *touch)
{
	uint64_t size = huge_page_bytes();
	array_for_each (other, touches)
		if (other->address != touch->address && (other->address ^ touch->address) < size)
			return false;
	return true;
}

static struct touched_page look_at(const struct touch *touch, struct page_reader *reader,
				   bool may_guess)
{
	struct touched_page page = {{.thread = touch->thread, .stack = touch->stack},
				    touch->address,
				    touch->faults,
				    touch->time_nsec,
				    .state = PAGE_UNKNOWN};
	if (touch->was_mapped)
		return page;
	page.charge.bytes = touch->faults * (uint64_t)getpagesize();
	page.state = page_reader_state(reader, touch->address);
	page.is_huge = page.state == PAGE_PRIVATE &&
		       pagemap_is_huge(reader->fd, touch->address, huge_page_bytes(), may_guess);
	return page;
}

/*
 * Only the level tells how much a fault on a file has mapped around its page, how many of the
 * faults that a huge page stands for were huge, and whether a page that is not the process's alone
 * is new.
 */
static void correct_sizes(touched_page_list *pages, const struct level_evidence *evidence)
{
	uint64_t file_faults = 0, huge_faults = 0, small_bytes = 0;
	array_for_each (page, pages) {
		if (page->state == PAGE_FROM_FILE)
			file_faults += page->faults;
		else if (page->is_huge)
			huge_faults += page->faults;
		else if (page->state != PAGE_ABSENT)
			small_bytes += page->charge.bytes;
	}
	uint64_t file_rise = evidence->file_rise;
	uint64_t huge_rise = increase(small_bytes + file_rise, evidence->unexplained_bytes);
	array_for_each (page, pages) {
		uint64_t least = page->is_huge ? huge_page_bytes() : page->charge.bytes, share = 0;
		if (page->state == PAGE_FROM_FILE)
			share = growth_take_share(&file_rise, &file_faults, page->faults);
		else if (page->is_huge)
			share = growth_take_share(&huge_rise, &huge_faults, page->faults);
		else if (page->state == PAGE_BORROWED && small_bytes > evidence->anonymous_rise)
			least = 0;
		/* Too few huge pages come in a burst for a backup sample. */
		if (!(page->is_huge && evidence->has_lost_samples))
			share = MIN(share, page->faults * huge_page_bytes());
		page->charge.bytes = MAX(share, least);
	}
}

touched_page_list touched_pages_take(touch_list *touches, struct page_reader *reader,
				     const struct level_evidence *evidence)
{
	touched_page_list pages = {0};
	size_t kept = 0;
	array_sort(touches, by_time);
	array_for_each (touch, touches) {
		bool may_guess = evidence->anonymous_rise >= huge_page_bytes() &&
				 is_alone_in_range(touches, touch);
		struct touched_page page = look_at(touch, reader, may_guess);
		/* A sample comes before its fault is served. */
		if (page.state == PAGE_ABSENT &&
		    evidence->time_nsec - touch->time_nsec < LONGEST_FAULT_NSEC &&
		    is_last_of_thread(touches, touch)) {
			touches->items[kept++] = *touch;
			continue;
		}
		raw_stack_release(touch->stack);
		array_push(&pages, page);
	}
	touches->count = kept;
	correct_sizes(&pages, evidence);
	return pages;
}
