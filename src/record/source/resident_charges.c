#include "record/source/resident_charges.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/source/resident_reader.h"
#include "target/kernel.h"
#include "target/process_stat.h"

#include <math.h>

#define WEIGHT_HALF_LIFE_NSEC (250 * NSEC_PER_MSEC)
#define PAUSE_IN_JUMP_NSEC (50 * NSEC_PER_MSEC)

enum { LEAST_JUMP_BYTES = 4 << 20, LEAST_STEP_BYTES = 1 << 19 };

static struct sampler *sampler_of(const struct resident_charges *charges)
{
	return charges->context->sampler;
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
	*charges = (struct resident_charges){
		.context = context,
		.process = process,
		.execs = process->program.execs,
		.reader = {process, &context->sampler->table.fds, .fd = -1},
		.read_nsec = context->sampler->now_nsec};
	faulting_threads_init(&charges->threads, context, process);
	resident_pages_init(&charges->pages, level_bytes(level));
	take_unsampled_bytes(charges);
}

void resident_charges_deinit(struct resident_charges *charges)
{
	page_reader_close(&charges->reader);
	growth_pool_deinit(&charges->keepers);
	growth_pool_deinit(&charges->releasers);
	fault_streak_deinit(&charges->streak);
	resident_pages_deinit(&charges->pages);
	faulting_threads_deinit(&charges->threads);
}

static bool is_absent(void *context, uint64_t address)
{
	return page_reader_state(&((struct resident_charges *)context)->reader, address) ==
	       PAGE_ABSENT;
}

static uint64_t unexplained_bytes(const struct resident_charges *charges,
				  const struct page_reading *reading)
{
	int64_t deficit = resident_pages_deficit(&charges->pages, reading->resident_bytes);
	return (uint64_t)MAX(deficit, 0);
}

/* Returns the part of the rise that the samples do not stand for. */
static uint64_t charge_samples(struct resident_charges *charges, const struct page_reading *reading,
			       const touched_page_list *touches, uint64_t rise_bytes, int64_t now)
{
	array_for_each (touch, touches) {
		bool releases = releasers_have(&charges->pages.releasers, touch->charge.stack);
		if (touch->charge.bytes > 0)
			growth_pool_add(releases ? &charges->releasers : &charges->keepers,
					touch->charge, now);
	}
	struct pooled_rise rise = {reading->ts_usec, now, rise_bytes,
				   charges->context->level_error_bytes};
	growth_pool_charge(&charges->keepers, reading->buffer, &rise);
	growth_pool_charge(&charges->releasers, reading->buffer, &rise);
	return rise.bytes;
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

static void charge_unsampled(struct resident_charges *charges, const struct page_reading *reading,
			     struct resident_rise rise, int64_t now)
{
	uint64_t growth_bytes = rise.bytes;
	uint64_t page_bytes =
		increase(reading->tolerance_bytes, unexplained_bytes(charges, reading));
	rise.bytes = MAX(growth_bytes, page_bytes);
	AUTO_ARRAY charge_list shares = faulting_threads_attribute(
		&charges->threads, &rise, is_jump(charges, growth_bytes, now));
	write_growth(reading->buffer, reading->ts_usec, &shares, growth_bytes);
	AUTO_ARRAY charge_list parts = charges_scaled(&shares, page_bytes);
	array_for_each (part, &parts)
		resident_pages_add(&charges->pages, reading, *part, 0, false);
}

/* The faults are no longer among those that lack a sample. */
static void note_sampled(struct resident_charges *charges, pid_t tid, uint64_t faults)
{
	charges->sampled_faults += faults;
	faulting_threads_note_sampled(&charges->threads, tid, faults);
}

/* With `ends_rest`, the last sample of the streak also stands for the rest before it. */
static void add_pages(struct resident_charges *charges, const struct page_reading *reading,
		      const touched_page_list *touches, bool ends_rest)
{
	const struct touched_page *last = NULL;
	uint64_t sampled_bytes = 0;
	array_for_each (touch, touches) {
		sampled_bytes += touch->charge.bytes;
		if (ends_rest && touch->charge.thread.tid == charges->streak.thread.tid)
			last = touch;
	}
	uint64_t rest_bytes = increase(sampled_bytes, unexplained_bytes(charges, reading));
	array_for_each (touch, touches) {
		struct raw_charge charge = touch->charge;
		charge.bytes += touch == last ? rest_bytes : 0;
		if (charge.bytes > 0)
			resident_pages_add(&charges->pages, reading, charge, touch->address,
					   touch->state == PAGE_ABSENT);
	}
}

/* Growth cannot wait for the end of a rest, but the pages can. */
static void charge_streak(struct resident_charges *charges, const struct page_reading *reading,
			  enum rest_outcome outcome, uint64_t rise_bytes)
{
	const struct fault_streak *streak = &charges->streak;
	struct raw_charge charge = {streak->thread, streak->stack, rise_bytes, .estimated = true};
	if (outcome == REST_IN_DOUBT) {
		charge = (struct raw_charge){
			streak->thread,
			stack_table_marker(&reading->buffer->stacks, BETWEEN_SAMPLES, true),
			.bytes = unexplained_bytes(charges, reading)};
		if (charge.bytes > 0)
			resident_pages_add(&charges->pages, reading, charge, 0, false);
		charge.bytes = rise_bytes;
	}
	sample_buffer_add_growth(reading->buffer, (struct raw_growth){reading->ts_usec, charge});
	note_sampled(charges, streak->thread.tid, rise_bytes / (uint64_t)getpagesize());
}

static enum rest_outcome follow_streak(struct resident_charges *charges,
				       const touched_page_list *touches, uint64_t rise_bytes,
				       int64_t now)
{
	struct fault_streak *streak = &charges->streak;
	array_for_each (touch, touches) {
		struct raw_charge sample = touch->charge;
		sample.bytes = MIN(sample.bytes, touch->faults * (uint64_t)getpagesize());
		fault_streak_note(streak, &sample, touch->time_nsec);
		note_sampled(charges, sample.thread.tid, touch->faults);
	}
	bool was_resting = streak->phase == STREAK_RESTING;
	enum rest_outcome outcome =
		fault_streak_advance(streak, rise_bytes, now - charges->read_nsec, now);
	if (was_resting != (streak->phase == STREAK_RESTING))
		fault_samples_set_resting(charges->context->samples, streak->thread.tid,
					  !was_resting);
	return outcome;
}

static void note_weights(struct resident_charges *charges, const touched_page_list *touches,
			 int64_t now)
{
	double halvings = (double)(now - charges->read_nsec) / WEIGHT_HALF_LIFE_NSEC;
	charges->weight_bytes = (uint64_t)((double)charges->weight_bytes * exp2(-halvings));
	array_for_each (touch, touches)
		charges->weight_bytes = MAX(charges->weight_bytes, touch->charge.bytes);
}

static void note_exec(struct resident_charges *charges, const struct page_reading *reading)
{
	charges->execs = charges->process->program.execs;
	page_reader_close(&charges->reader);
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

	struct fault_samples *samples = charges->context->samples;
	struct level_evidence evidence = {
		rise.anonymous_bytes,
		increase(old->file_bytes + old->shared_bytes, new->file_bytes + new->shared_bytes),
		unexplained_bytes(charges, &reading), now, samples->rings.were_full};
	AUTO_ARRAY touched_page_list touches = touched_pages_take(
		fault_samples_touches(samples, charges->process), &charges->reader, &evidence);
	note_weights(charges, &touches, now);
	reading.tolerance_bytes = 2 * charges->weight_bytes + charges->context->level_error_bytes;
	enum rest_outcome outcome = follow_streak(charges, &touches, rise.bytes, now);
	add_pages(charges, &reading, &touches, outcome == REST_CONFIRMED);
	if (is_last)
		resident_pages_expire(&charges->pages);
	bool has_changed = touches.count > 0 || level_bytes(old) != level_bytes(new);
	if (has_changed || is_last || resident_pages_are_unsettled(&charges->pages))
		resident_pages_settle(&charges->pages, &reading);

	rise.bytes = charge_samples(charges, &reading, &touches, rise.bytes, now);
	if (outcome != NO_REST) {
		charge_streak(charges, &reading, is_last ? REST_IN_DOUBT : outcome, rise.bytes);
		rise.bytes = 0;
	} else {
		charge_unsampled(charges, &reading, rise, now);
	}
	if (sampler->table.fds.left < 0)
		page_reader_close(&charges->reader);
	charges->read_nsec = now;
	return rise.bytes;
}
