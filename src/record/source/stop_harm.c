#include "record/source/stop_harm.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"
#include "target/signals.h"

#define CHILD_CHECK_NSEC (10 * NSEC_PER_MSEC)

enum {
	CHILD_FAULTS_FIELD = 11, /* cminflt, which grows with each child that is collected */
	FREQUENT_ENDS = 3,	 /* within a second */
	MOST_SIBLINGS_READ = 16, /* at one check */
};

struct signal_watch {
	int64_t due_nsec;
	int64_t child_faults;
	int64_t first_end_nsec;
	unsigned ends; /* checks since then at which a child had ended */
	size_t next_sibling;
};

void stop_harm_init(struct stop_harm *harm, struct sampler *sampler)
{
	*harm = (struct stop_harm){sampler, process_table_add_process_part(
						    &sampler->table, sizeof(struct signal_watch))};
}

static void note_harm(struct sampler *sampler, const struct thread *thread, const char *code,
		      const char *harm)
{
	if (thread)
		policy_note_harm(&sampler->policy, thread->process, code, harm);
}

void stop_harm_note_outcome(const struct stop_harm *harm, const struct thread *thread,
			    enum repair_outcome outcome)
{
	struct sampler *sampler = harm->sampler;
	switch (outcome) {
	case OUTCOME_NONE:
		break;
	case OUTCOME_RESTARTED:
		sampler_count(sampler, STAT_CALLS_RESTARTED, 1);
		break;
	case OUTCOME_COMPLETED:
		sampler_count(sampler, STAT_TRANSFERS_COMPLETED, 1);
		break;
	case OUTCOME_LEFT_SHORT:
		sampler_count(sampler, STAT_SHORT_TRANSFERS, 1);
		note_harm(sampler, thread, "short_transfer",
			  "a stop made a large read or write return early");
		break;
	case OUTCOME_LEFT_FAILED:
		note_harm(sampler, thread, "interrupted_call",
			  "a stop made a system call fail with EINTR");
		break;
	case OUTCOME_ENDLESS:
		note_harm(sampler, thread, "ignored_signal",
			  "after a stop, signals that it ignores kept a system call from ending");
		break;
	}
}

static bool was_seen_exposed(const struct sampler *sampler, const struct thread *thread)
{
	const struct raw_activity *latest = &sampler_account(sampler, thread)->latest.activity;
	return latest->state == STATE_WAITING && syscall_suffers_from_wakeup(latest->syscall);
}

static bool is_exposed(struct thread *thread)
{
	struct blocked_call call;
	return thread_read_call(thread, &call) == THREAD_WAITING &&
	       syscall_suffers_from_wakeup(call.number);
}

/* Only some modes keep the calls in which threads wait, so a few threads are also read in turn. */
static bool has_exposed_sibling(const struct stop_harm *harm, const struct thread *thread)
{
	struct signal_watch *watch = process_part(thread->process, harm->part);
	size_t count = process_thread_count(thread->process), first = watch->next_sibling;
	watch->next_sibling += MOST_SIBLINGS_READ;
	for (size_t i = 0; i < count; i++) {
		struct thread *sibling = process_thread(thread->process, (first + i) % count);
		if (sibling != thread && (was_seen_exposed(harm->sampler, sibling) ||
					  (i < MOST_SIBLINGS_READ && is_exposed(sibling))))
			return true;
	}
	return false;
}

static bool children_end_often(const struct stop_harm *harm, const struct thread *thread)
{
	struct signal_watch *watch = process_part(thread->process, harm->part);
	int64_t now = harm->sampler->now_nsec;
	if (now < watch->due_nsec)
		return false;
	AUTO_FREE char *stat =
		procfs_read(NULL, "%d/task/%d/stat", thread->files.pid, thread->files.tid);
	const char *field = stat ? procfs_stat_field(stat, CHILD_FAULTS_FIELD) : NULL;
	int64_t faults = field ? strtoll(field, NULL, 10) : watch->child_faults;
	bool has_ended = watch->due_nsec && faults != watch->child_faults;
	watch->due_nsec = now + CHILD_CHECK_NSEC;
	watch->child_faults = faults;
	if (has_ended && now - watch->first_end_nsec > NSEC_PER_SEC) {
		watch->first_end_nsec = now;
		watch->ends = 0;
	}
	return has_ended && ++watch->ends >= FREQUENT_ENDS;
}

/*
 * The kernel keeps an ignored signal that is addressed to a traced thread (sig_ignored), and wakes
 * another thread for it if that one is stopped (complete_signal). That thread often
 * takes the signal before sprof can see it, so a run of SIGCHLDs is inferred from their cause.
 */
void stop_harm_check_siblings(const struct stop_harm *harm, const struct thread *thread,
			      uint64_t signals)
{
	if (children_end_often(harm, thread))
		signals |= signal_bit(SIGCHLD);
	if (signals && signals & signal_state_read(thread->files.tid).ignored &&
	    has_exposed_sibling(harm, thread))
		note_harm(harm->sampler, thread, "ignored_signal",
			  "during a stop, a signal that it ignores can interrupt another thread");
}
