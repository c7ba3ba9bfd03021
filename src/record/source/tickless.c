#include "record/source/tickless.h"

#include "base/clock.h"
#include "record/source/holders.h"
#include "record/source/poll.h"
#include "target/kernel.h"

#include <poll.h>

enum {
	MOST_THREADS = 16,
	/* A watched switch costs the thread an interrupt, so watches are for when these are rare.
	 */
	PERIOD_SLOTS = 32,
	MOST_SWITCHES_A_PERIOD = 6,
	/* An exec or an exit spoils the samples of one sleep, which thus must be a small share. */
	CALM_TIME_DIVISOR = 32,
};

#define SHORTEST_PERIOD_NSEC (32 * NSEC_PER_MSEC)
/* The loop has other work every few of these, so there would be nothing to save. */
#define LONGEST_INTERVAL_NSEC (5 * NSEC_PER_MSEC)

struct tickless_source {
	struct source source;
	struct poll_source *poll;
	struct perf_ring watches[MOST_THREADS]; /* one for each thread, or none */
	size_t watch_count;

	int64_t calm_since_nsec; /* from then on, threads did nothing but run, wait and switch */
	int64_t period_end_nsec;
	int64_t period_timeslices; /* of all threads, as the period began */
	bool needs_tick;	   /* something happened that no tick has seen */
	bool has_checked_waits;	   /* since the latest tick */
};

extern const struct source_ops tickless_source;

struct tickless_source *tickless_source_of(const struct sampler *sampler)
{
	return (struct tickless_source *)sampler_source(sampler, &tickless_source);
}

static void close_watches(struct tickless_source *tickless)
{
	while (tickless->watch_count > 0)
		perf_ring_deinit(&tickless->watches[--tickless->watch_count]);
}

static void open_watches(struct tickless_source *tickless)
{
	static const struct perf_settings settings = {.timing = PERF_WATCH};
	struct thread *thread;
	for_each_thread (thread, &tickless->source.sampler->table) {
		if (thread->files.budget->left < MOST_THREADS ||
		    tickless->watch_count == MOST_THREADS ||
		    !perf_ring_init(&tickless->watches[tickless->watch_count], thread->files.tid,
				    &settings)) {
			close_watches(tickless);
			return;
		}
		tickless->watch_count++;
	}
}

static void note_disturbance(struct tickless_source *tickless)
{
	close_watches(tickless);
	tickless->calm_since_nsec = tickless->source.sampler->now_nsec;
	tickless->period_end_nsec = 0;
}

/* Returns the time of the first record, or INT64_MAX. */
static int64_t read_watches(struct tickless_source *tickless)
{
	int64_t first_nsec = INT64_MAX;
	bool only_switches = true;
	for (size_t i = 0; i < tickless->watch_count; i++) {
		for (struct perf_news news; perf_ring_next_news(&tickless->watches[i], &news);) {
			first_nsec = MIN(first_nsec, news.time_nsec);
			only_switches &= news.is_switch;
		}
	}
	if (!only_switches)
		note_disturbance(tickless);
	return first_nsec;
}

static int64_t least_span_nsec(const struct tickless_source *tickless)
{
	int64_t span_nsec = INT64_MAX;
	struct thread *thread;
	for_each_thread (thread, &tickless->source.sampler->table)
		span_nsec = MIN(span_nsec, poll_span_nsec(tickless->poll, thread));
	return span_nsec;
}

static void review_switches(struct tickless_source *tickless)
{
	struct sampler *sampler = tickless->source.sampler;
	int64_t timeslices = 0;
	struct thread *thread;
	for_each_thread (thread, &sampler->table)
		timeslices += sampler_account(sampler, thread)->latest.schedstat.timeslices;
	bool is_calm = tickless->period_end_nsec > 0 &&
		       timeslices - tickless->period_timeslices <= MOST_SWITCHES_A_PERIOD;
	if (is_calm && sampler->now_nsec < tickless->period_end_nsec)
		return;
	if (!is_calm)
		close_watches(tickless);
	else if (tickless->watch_count == 0 && least_span_nsec(tickless) > 0)
		open_watches(tickless);
	tickless->period_timeslices = timeslices;
	tickless->period_end_nsec =
		sampler->now_nsec +
		MAX(PERIOD_SLOTS * sampler->config.interval_nsec, SHORTEST_PERIOD_NSEC);
}

static bool is_possible(const struct sampler *sampler)
{
	const struct sampler_config *config = &sampler->config;
	return config->tick_scope == TICK_ALL_THREADS && !sampler->policy.estimates_growth &&
	       config->interval_nsec <= LONGEST_INTERVAL_NSEC &&
	       config->ptrace != PTRACE_USE_ALWAYS && sampler->policy.perf.fd >= 0 &&
	       sampler->table.threads.count <= MOST_THREADS;
}

/* It comes before the polls, so that whatever they miss leaves a record. */
static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	struct tickless_source *tickless = (struct tickless_source *)source;
	if (!is_possible(source->sampler))
		return;
	read_watches(tickless);
	review_switches(tickless);
	tickless->needs_tick = tickless->has_checked_waits = false;
}

/* A tick does not poll every waiting thread. */
static bool have_waits_lasted(const struct sampler *sampler)
{
	struct thread *thread;
	for_each_thread (thread, &sampler->table) {
		const struct thread_account *account = sampler_account(sampler, thread);
		struct schedstat now;
		if (account->latest.activity.state == STATE_WAITING &&
		    account->seen_slot < sampler->time.slot &&
		    !(thread_read_schedstat(thread, &now) &&
		      schedstat_proves_no_run(&account->latest.schedstat, &now)))
			return false;
	}
	return true;
}

int64_t tickless_span_nsec(struct tickless_source *tickless)
{
	const struct sampler *sampler = tickless->source.sampler;
	if (tickless->watch_count == 0 || tickless->needs_tick)
		return 0;
	int64_t span_nsec =
		MIN(least_span_nsec(tickless),
		    (sampler->now_nsec - tickless->calm_since_nsec) / CALM_TIME_DIVISOR);
	tickless->needs_tick = span_nsec < sampler->config.interval_nsec ||
			       !(tickless->has_checked_waits || have_waits_lasted(sampler));
	tickless->has_checked_waits = true;
	return tickless->needs_tick ? 0 : span_nsec;
}

int64_t tickless_wait(struct tickless_source *tickless, int64_t until_nsec)
{
	struct pollfd watched[MOST_THREADS];
	for (size_t i = 0; i < tickless->watch_count; i++)
		watched[i] = (struct pollfd){.fd = tickless->watches[i].fd, .events = POLLIN};
	bool was_woken = kernel_poll_until(watched, tickless->watch_count, until_nsec) != 0;
	int64_t now_nsec = sampler_wake(tickless->source.sampler);
	int64_t news_nsec = read_watches(tickless);
	/* If sprof overslept, the rings may have overflowed, and those ticks count as missed. */
	tickless->needs_tick =
		was_woken || news_nsec < INT64_MAX ||
		now_nsec - until_nsec > tickless->source.sampler->config.interval_nsec;
	return MIN(news_nsec, MIN(now_nsec, until_nsec));
}

void tickless_catch_up(struct tickless_source *tickless, int64_t slots)
{
	struct sampler *sampler = tickless->source.sampler;
	time_accounting_close_slot(&sampler->time);
	sampler_count(sampler, STAT_TICKS, (uint64_t)slots);
	struct thread *thread;
	for_each_thread (thread, &sampler->table)
		tickless->needs_tick |= !poll_catch_up(tickless->poll, thread);
	holders_charge(holders_source_of(sampler));
	sampler_prune(sampler);
}

static void init(struct source *source)
{
	((struct tickless_source *)source)->poll = poll_source_of(source->sampler);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	(void)event;
	note_disturbance((struct tickless_source *)source);
}

/* sprof may yet wait long for its reader. */
static void finish(struct source *source)
{
	close_watches((struct tickless_source *)source);
}

const struct source_ops tickless_source = {
	.size = sizeof(struct tickless_source),
	.init = init,
	.tick = tick,
	.handle_event = handle_event,
	.finish = finish,
};
