#include "record/source/resident_charges.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/source/resident_reader.h"
#include "target/kernel.h"
#include "target/pagemap.h"
#include "target/process_stat.h"

#include <math.h>

#define WEIGHT_HALF_LIFE_NSEC (250 * NSEC_PER_MSEC)
#define PAUSE_IN_JUMP_NSEC (50 * NSEC_PER_MSEC)

enum { LEAST_JUMP_BYTES = 4 << 20, LEAST_STEP_BYTES = 1 << 19 };

/* A touch, with what its page has turned out to be. */
struct sized_touch {
	struct raw_charge charge;
	uint64_t address;
	uint64_t faults;
	enum page_state state;
	bool is_huge;
};

typedef ARRAY(struct sized_touch) sized_list;

static struct sampler *sampler_of(const struct resident_charges *charges)
{
	return charges->context->sampler;
}

static uint64_t increase(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

static uint64_t take_unsampled_bytes(void *context)
{
	struct resident_charges *charges = context;
	struct process_stat stat;
	if (!process_stat_read(charges->process->pid, &stat))
		return 0;
	uint64_t total = (uint64_t)(stat.own.totals[USAGE_MINOR_FAULTS] +
				    stat.own.totals[USAGE_MAJOR_FAULTS]);
	uint64_t faults = increase(charges->process_faults + charges->sampled_faults, total);
	charges->process_faults = total;
	charges->sampled_faults = 0;
	return faults * (uint64_t)getpagesize();
}

void resident_charges_init(struct resident_charges *charges, struct fault_context *context,
			   struct process *process, const struct memory_level *level)
{
	*charges = (struct resident_charges){.context = context,
					     .process = process,
					     .execs = process->program.execs,
					     .pagemap_fd = -1,
					     .read_nsec = context->sampler->now_nsec};
	faulting_threads_init(&charges->threads, context, process);
	resident_pages_init(&charges->pages, level_bytes(level));
	take_unsampled_bytes(charges);
}

static void close_pagemap(struct resident_charges *charges)
{
	sampler_of(charges)->table.fds.left += charges->pagemap_fd >= 0;
	cleanup_close(&charges->pagemap_fd);
}

void resident_charges_deinit(struct resident_charges *charges)
{
	close_pagemap(charges);
	growth_pool_deinit(&charges->keepers);
	growth_pool_deinit(&charges->releasers);
	resident_pages_deinit(&charges->pages);
	faulting_threads_deinit(&charges->threads);
}

static enum page_state read_page_state(struct resident_charges *charges, uint64_t address)
{
	const struct thread *thread = process_any_thread(charges->process);
	if (charges->pagemap_fd < 0 && thread) {
		charges->pagemap_fd = pagemap_open(thread->files.tid);
		sampler_of(charges)->table.fds.left -= charges->pagemap_fd >= 0;
	}
	return pagemap_state(charges->pagemap_fd, address);
}

static bool is_absent(void *context, uint64_t address)
{
	return read_page_state(context, address) == PAGE_ABSENT;
}

static int by_time(const void *left, const void *right)
{
	const struct touch *a = left, *b = right;
	return COMPARE(a->time_nsec, b->time_nsec);
}

/* A sample comes before its fault is served, so the latest may have to wait for one reading. */
static bool may_be_in_fault(const struct resident_charges *charges, const touch_list *touches,
			    const struct touch *touch)
{
	for (const struct touch *later = touch + 1; later < touches->items + touches->count;
	     later++)
		if (later->thread.tid == touch->thread.tid)
			return false;
	return touch->time_nsec > charges->read_nsec;
}

static sized_list look_at_touches(struct resident_charges *charges, bool expects_huge_pages)
{
	touch_list *touches = fault_samples_touches(charges->context->samples, charges->process);
	sized_list sized = {0};
	size_t kept = 0;
	array_sort(touches, by_time);
	array_for_each (touch, touches) {
		enum page_state state =
			touch->was_mapped ? PAGE_UNKNOWN : read_page_state(charges, touch->address);
		if (state == PAGE_ABSENT && may_be_in_fault(charges, touches, touch)) {
			touches->items[kept++] = *touch;
			continue;
		}
		charges->sampled_faults += touch->faults;
		faulting_threads_note_sampled(&charges->threads, touch->thread.tid, touch->faults);
		raw_stack_release(touch->stack);
		if (touch->was_mapped)
			continue;
		struct raw_charge charge = {touch->thread, touch->stack,
					    .bytes = touch->faults * (uint64_t)getpagesize()};
		bool is_huge = state == PAGE_PRIVATE &&
			       pagemap_is_huge(charges->pagemap_fd, touch->address,
					       huge_page_bytes(), expects_huge_pages);
		array_push(&sized, (struct sized_touch){charge, touch->address, touch->faults,
							state, is_huge});
	}
	touches->count = kept;
	return sized;
}

/*
 * Only the level tells how much a fault on a file has mapped around its page, how many of the
 * faults that a huge page stands for were huge, and whether a page that is not the process's alone
 * is new.
 */
static void size_touches(sized_list *touches, const struct resident_rise *rise, uint64_t file_rise,
			 int64_t deficit, bool has_lost_samples)
{
	uint64_t file_faults = 0, huge_faults = 0, small_bytes = 0;
	array_for_each (touch, touches) {
		if (touch->state == PAGE_FROM_FILE)
			file_faults += touch->faults;
		else if (touch->is_huge)
			huge_faults += touch->faults;
		else if (touch->state != PAGE_ABSENT)
			small_bytes += touch->charge.bytes;
	}
	uint64_t huge_rise = increase(small_bytes + file_rise, (uint64_t)MAX(deficit, 0));
	array_for_each (touch, touches) {
		uint64_t least = touch->is_huge ? rise->huge_page_bytes : touch->charge.bytes;
		uint64_t share = 0;
		if (touch->state == PAGE_FROM_FILE)
			share = growth_take_share(&file_rise, &file_faults, touch->faults);
		else if (touch->is_huge)
			share = growth_take_share(&huge_rise, &huge_faults, touch->faults);
		else if (touch->state == PAGE_BORROWED && small_bytes > rise->anonymous_bytes)
			least = 0;
		/* Too few huge pages come in a burst for a backup sample. */
		if (!(touch->is_huge && has_lost_samples))
			share = MIN(share, touch->faults * rise->huge_page_bytes);
		touch->charge.bytes = MAX(share, least);
	}
}

/* Returns the part of the rise that the samples do not stand for. */
static uint64_t charge_samples(struct resident_charges *charges, const struct page_reading *reading,
			       const sized_list *touches, uint64_t rise_bytes, int64_t now)
{
	array_for_each (touch, touches) {
		bool releases = resident_pages_is_releaser(&charges->pages, touch->charge.stack);
		if (touch->charge.bytes > 0)
			growth_pool_add(releases ? &charges->releasers : &charges->keepers,
					touch->charge, now);
	}
	struct pool_limits limits = {2 * charges->weight_bytes, reading->tolerance_bytes, now};
	uint64_t rest = growth_pool_charge(&charges->keepers, reading->buffer, reading->ts_usec,
					   rise_bytes, &limits);
	return growth_pool_charge(&charges->releasers, reading->buffer, reading->ts_usec, rest,
				  &limits);
}

/*
 * A thread is seldom seen in a burst that fits between two readings, so that is no jump. On a
 * crowded CPU a jump goes on in smaller steps, with pauses.
 */
static bool is_jump(struct resident_charges *charges, uint64_t bytes, int64_t now)
{
	bool is_step = bytes >= LEAST_STEP_BYTES;
	bool goes_on = now - charges->jump_nsec < PAUSE_IN_JUMP_NSEC;
	bool is_fast = is_steep(bytes, now - charges->read_nsec);
	charges->steep_bytes = is_fast ? charges->steep_bytes + bytes : 0;
	if (charges->steep_bytes >= LEAST_JUMP_BYTES)
		charges->jump_nsec = now;
	return charges->jump_nsec == now || (goes_on && is_step);
}

static void charge_the_rest(struct resident_charges *charges, const struct page_reading *reading,
			    struct resident_rise rise, int64_t now)
{
	int64_t deficit = resident_pages_deficit(&charges->pages, reading->resident_bytes);
	uint64_t growth_bytes = rise.bytes;
	uint64_t page_bytes = increase(reading->tolerance_bytes, (uint64_t)MAX(deficit, 0));
	rise.bytes = MAX(growth_bytes, page_bytes);
	AUTO_ARRAY charge_list shares = faulting_threads_attribute(
		&charges->threads, &rise, is_jump(charges, growth_bytes, now));
	write_growth(reading->buffer, reading->ts_usec, &shares, growth_bytes);
	AUTO_ARRAY charge_list parts = charges_scaled(&shares, page_bytes);
	array_for_each (part, &parts)
		resident_pages_add(&charges->pages, reading, *part, 0, false);
}

static void add_pages(struct resident_charges *charges, const struct page_reading *reading,
		      const sized_list *touches)
{
	array_for_each (touch, touches) {
		if (touch->charge.bytes > 0)
			resident_pages_add(&charges->pages, reading, touch->charge, touch->address,
					   touch->state == PAGE_ABSENT);
	}
}

static void note_weights(struct resident_charges *charges, const sized_list *touches, int64_t now)
{
	double halvings = (double)(now - charges->read_nsec) / WEIGHT_HALF_LIFE_NSEC;
	charges->weight_bytes = (uint64_t)((double)charges->weight_bytes * exp2(-halvings));
	array_for_each (touch, touches)
		charges->weight_bytes = MAX(charges->weight_bytes, touch->charge.bytes);
}

static void note_exec(struct resident_charges *charges, const struct page_reading *reading)
{
	charges->execs = charges->process->program.execs;
	close_pagemap(charges);
	growth_pool_deinit(&charges->keepers);
	growth_pool_deinit(&charges->releasers);
	resident_pages_release_all(&charges->pages, reading);
}

uint64_t resident_charges_update(struct resident_charges *charges, const struct memory_level *old,
				 const struct memory_level *new, int64_t ts_usec, bool is_last)
{
	struct sampler *sampler = sampler_of(charges);
	int64_t now = kernel_now();
	struct page_reading reading = {&sampler->buffer, ts_usec, level_bytes(new),
				       .probe = {is_absent, take_unsampled_bytes, charges},
				       .random = &charges->context->random};
	struct resident_rise rise = {increase(level_bytes(old), level_bytes(new)),
				     increase(old->anonymous_bytes, new->anonymous_bytes),
				     (uint64_t)getpagesize(), huge_page_bytes()};
	if (charges->execs != charges->process->program.execs)
		note_exec(charges, &reading);

	AUTO_ARRAY sized_list touches =
		look_at_touches(charges, rise.anonymous_bytes >= rise.huge_page_bytes);
	uint64_t file_rise =
		increase(old->file_bytes + old->shared_bytes, new->file_bytes + new->shared_bytes);
	size_touches(&touches, &rise, file_rise,
		     resident_pages_deficit(&charges->pages, reading.resident_bytes),
		     charges->context->samples->rings.were_full);
	note_weights(charges, &touches, now);
	reading.tolerance_bytes = 2 * charges->weight_bytes + charges->context->level_error_bytes;
	add_pages(charges, &reading, &touches);
	if (is_last)
		resident_pages_expire(&charges->pages);
	bool has_changed = touches.count > 0 || level_bytes(old) != level_bytes(new);
	if (has_changed || is_last || charges->pages.search_usec)
		resident_pages_settle(&charges->pages, &reading);

	rise.bytes = charge_samples(charges, &reading, &touches, rise.bytes, now);
	charge_the_rest(charges, &reading, rise, now);
	if (sampler->table.fds.left < 0)
		close_pagemap(charges);
	charges->read_nsec = now;
	return rise.bytes;
}
