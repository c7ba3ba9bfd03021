#include "export/remarks.h"

#include "analysis/loop_blocks.h"
#include "analysis/task_totals.h"
#include "analysis/unnamed.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/names.h"

#include <math.h>
#include <string.h>

enum { MOST_UNNAMED_MODULES = 5, FEWEST_SAMPLES_ON_CPU = 50, NOTABLE_DIVISOR = 20 };

char *usage_remark(const struct stats *stats, enum mode mode, const char *when)
{
	const uint64_t *totals = stats->totals;
	if (!totals[STAT_USER_USEC] && !totals[STAT_SYSTEM_USEC] && !totals[STAT_MINOR_FAULTS] &&
	    !totals[STAT_MAJOR_FAULTS])
		return NULL;
	/* Wall mode shows it with the samples. */
	AUTO_FREE char *queued =
		mode != MODE_WALL && totals[STAT_QUEUED_USEC]
			? xasprintf("; queued: %s", as_time(totals[STAT_QUEUED_USEC]).text)
			: xstrdup("");
	return xasprintf("CPU time%s: %s user, %s system%s; page faults: %s minor, %s major", when,
			 as_time(totals[STAT_USER_USEC]).text,
			 as_time(totals[STAT_SYSTEM_USEC]).text, queued,
			 as_count(totals[STAT_MINOR_FAULTS]).text,
			 as_count(totals[STAT_MAJOR_FAULTS]).text);
}

char *starvation_remark(struct ready_time ready, const char *when)
{
	if (!is_starved(ready))
		return NULL;
	return xasprintf("Starved of CPU%s: queued for %s, %s of the time ready to run. Give the "
			 "program more CPUs or a higher priority, or run less beside it.",
			 when, as_time(ready.queued_usec).text,
			 as_share(ready.queued_usec, ready.cpu_usec + ready.queued_usec).text);
}

char *throttling_remark(const struct stats *stats, const char *when)
{
	uint64_t periods = stats->totals[STAT_THROTTLED_PERIODS];
	uint64_t usec = stats->totals[STAT_THROTTLED_USEC];
	if (!periods && !usec)
		return NULL;
	/* The kernel adds a period's time and its count at different moments. */
	periods = MAX(periods, 1);
	return xasprintf("Throttled%s: a cgroup reached its CPU limit in %s period%s, and was held "
			 "back for %s. Raise the limit (cpu.max), or use fewer threads.",
			 when, as_count(periods).text, plural(periods), as_time(usec).text);
}

char *profile_starvation_remark(const struct profile *profile, const char *when)
{
	if (!profile_counts_tasks(profile) &&
	    samples_give_ready_time(profile->mode, profile->view.phases))
		return starvation_remark(ready_time_of_samples(profile), "");
	return starvation_remark(ready_time_of_stats(&profile->stats, profile->recorded_usec),
				 when);
}

static bool is_a_tenth(const struct unnamed_code *code)
{
	return (__uint128_t)code->amount * 10 >= code->total.amount;
}

static word_list list_unnamed(const struct unnamed_code *code, const char *of_what)
{
	word_list remarks = {0};
	uint64_t total = code->total.amount, rest = code->amount;
	array_for_each (module, &code->modules) {
		if (remarks.count == MOST_UNNAMED_MODULES ||
		    (remarks.count > 0 && module->amount < total / 100))
			break;
		array_push(&remarks, xasprintf("No names for %s%s, in %s: %s.",
					       as_share(module->amount, total).text, of_what,
					       module->path, module->why));
		rest -= module->amount;
	}
	size_t left = code->modules.count - remarks.count;
	if (left > 0 && rest >= total / 100)
		array_push(&remarks,
			   xasprintf("No names for %s%s, in %zu more module%s.",
				     as_share(rest, total).text, of_what, left, plural(left)));
	return remarks;
}

/* Idle threads can dwarf the time on CPU, which has a table of its own. */
word_list unnamed_remarks(const struct profile *profile)
{
	AUTO(unnamed_code_deinit) struct unnamed_code all = find_unnamed_code(profile, false);
	if (is_a_tenth(&all))
		return list_unnamed(&all, "");
	AUTO(unnamed_code_deinit) struct unnamed_code busy = find_unnamed_code(profile, true);
	if (is_a_tenth(&busy) && busy.total.count >= FEWEST_SAMPLES_ON_CPU)
		return list_unnamed(&busy, " of the time on CPU");
	return (word_list){0};
}

const char *ended_children_note(const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		if (frame->language == LANGUAGE_MARKER &&
		    strcmp(catalog_string(catalog, frame->function), ENDED_CHILDREN) == 0)
			return ENDED_CHILDREN
				" is the CPU time of child processes that ended before "
				"they were seen, charged to their parent";
	}
	return NULL;
}

char *resident_estimate_remark(const struct profile *profile)
{
	const struct resident_totals *resident = &profile->resident;
	if (resident->lacks_faults && profile->totals[METRIC_RSS].amount)
		return xstrdup(
			"The stacks of resident growth are estimates: an older sprof made "
			"the recording, and gave each rise to whatever was running. A slow rise "
			"is likely to stand under the wrong function; record it again.");
	if (!resident->estimated || resident->estimated < resident->touched / NOTABLE_DIVISOR)
		return NULL;
	return xasprintf("The stacks of %s of resident growth are estimates: those page faults "
			 "could not be sampled, so each jump went to whatever was running.",
			 as_bytes(resident->estimated).text);
}

static uint64_t growth_under_marker(const struct profile *profile, const char *marker)
{
	const struct catalog *catalog = &profile->catalog;
	uint64_t bytes = 0;
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		struct stack stack = catalog_stack(catalog, entry->activity.stack);
		const struct frame *leaf =
			stack.depth ? catalog_frame(catalog, stack.frames[0]) : NULL;
		if (leaf && leaf->language == LANGUAGE_MARKER &&
		    strcmp(catalog_string(catalog, leaf->function), marker) == 0)
			bytes += entry->costs[METRIC_RSS].amount;
	}
	return bytes;
}

word_list resident_marker_remarks(const struct profile *profile)
{
	static const struct {
		const char *marker, *meaning;
	} markers[] = {
		{SLOW_GROWTH, "has no known cause: page faults could not be sampled, and what "
			      "runs during a slow rise says nothing of who makes it. --mode heap "
			      "needs no perf events."},
		{IN_THE_KERNEL,
		 "was touched within system calls. Run as root to see reads into new memory; "
		 "nobody sees MAP_POPULATE or mlock, but --mode heap shows who mapped them."},
		{BETWEEN_SAMPLES,
		 "is resident, but no sampled page fault stands for it. Samples are coarse beside "
		 "code that faults fast, and miss the last faults of a brief thread."},
		{INTERPRETED_FRAMES_LOST,
		 "is from page faults after which the thread ran on before sprof could hold it, as "
		 "on a busy machine; --frames native needs no hold."},
	};
	word_list remarks = {0};
	for (size_t i = 0; profile->resident.tracks_pages && i < COUNT_OF(markers); i++) {
		uint64_t bytes = growth_under_marker(profile, markers[i].marker);
		if (bytes > 0 && bytes >= profile->totals[METRIC_RSS].amount / NOTABLE_DIVISOR)
			array_push(&remarks, xasprintf("%s (%s) %s", markers[i].marker,
						       as_bytes(bytes).text, markers[i].meaning));
	}
	return remarks;
}

char *average_remark(const struct profile *tasks, uint64_t usec)
{
	return xasprintf("%s %ss on average", as_average(average_tasks(tasks, usec)).text,
			 tasks->task_kind);
}

char *loop_block_remark(const struct profile *profile, const char *when)
{
	AUTO_ARRAY blocking_place_list places = rank_blocking_places(profile);
	if (!places.count)
		return NULL;
	struct block_totals all = total_loop_blocks(profile), worst = places.items[0].totals;
	struct place place = place_of_frame(&profile->catalog, places.items[0].frame, true);
	AUTO_FREE char *location = place_location(&place);
	return xasprintf("An event loop was blocked %s time%s%s, for %s in all; most by %s (%s), "
			 "for up to %s at %s.",
			 as_count(all.count).text, plural(all.count), when, as_time(all.usec).text,
			 place.function, location, as_time((uint64_t)worst.longest_usec).text,
			 as_instant(worst.longest_ts_usec).text);
}

char *signal_remark(const struct profile *profile)
{
	int signal = profile->fatal_signal;
	return signal ? xasprintf("The command died of signal %d (%s)%s", signal, strsignal(signal),
				  profile->run_count > 1 ? " in one of the runs" : "")
		      : NULL;
}

static void add_names(word_list *remarks, const char *start, const name_list *names)
{
	AUTO(word_list_deinit) word_list words = {0};
	array_for_each (name, names)
		word_list_add(&words, *name);
	AUTO_FREE char *joined = joined_with(&words, " or ");
	if (words.count)
		array_push(remarks, xasprintf("%s%s", start, joined));
}

word_list selection_remarks(const struct view *view)
{
	static const char *const starts[PATTERN_USES] = {
		[PATTERN_FOCUS] = "Only stacks with a frame that matches ",
		[PATTERN_IGNORE] = "No stacks with a frame that matches ",
		[PATTERN_SHOW] = "Only frames that match ",
		[PATTERN_HIDE] = "No frames that match ",
	};
	word_list remarks = {0};
	add_names(&remarks, "Only process ", &view->processes);
	add_names(&remarks, "Only thread ", &view->threads);
	for (int use = 0; use < PATTERN_USES; use++) {
		AUTO_ARRAY name_list texts = {0};
		array_for_each (pattern, &view->patterns[use])
			array_push(&texts, pattern->text);
		add_names(&remarks, starts[use], &texts);
	}
	if (view->mine)
		word_list_add(&remarks, "Only your code, with what it calls in libraries");
	if (view->group != GROUP_FUNCTION)
		array_push(&remarks, xasprintf("By %s", group_words[view->group]));
	return remarks;
}

word_list view_remarks(const struct profile *profile)
{
	const struct view *view = &profile->view;
	word_list remarks = selection_remarks(view);
	if (view->phases != ANY_PHASE)
		array_push(&remarks,
			   xasprintf("Only while %s", view->phases == ONLY_CPU
							      ? "on a CPU"
							      : phase_set_word(view->phases)));
	if (view_has_range(view))
		array_push(&remarks,
			   xasprintf("Only from %s to %s%s", as_instant(profile->start_usec).text,
				     as_instant(profile->end_usec).text,
				     profile->range_rounded ? ", rounded to windows" : ""));
	return remarks;
}

struct number_text as_compared(const struct comparison *comparison, double amount)
{
	struct number_text number =
		as_amount(comparison->profile, (uint64_t)fmin(round(amount), 0x1p62));
	size_t length = strlen(number.text);
	snprintf(number.text + length, sizeof number.text - length, "%s",
		 comparison->rates ? "/s" : "");
	return number;
}

char *change_remark(const struct comparison *comparison, struct change change)
{
	char percent[400] = "";
	if (change.before)
		snprintf(percent, sizeof percent, " (%+.1f%%)",
			 100 * (change.after / change.before - 1));
	return xasprintf("%s before, %s after%s%s", as_compared(comparison, change.before).text,
			 as_compared(comparison, change.after).text, percent,
			 change_size(change) && change_is_noise(change) ? ", within sampling noise"
									: "");
}

char *length_remark(const struct comparison *comparison)
{
	const struct profile *before = comparison->baseline, *after = comparison->profile;
	if (comparison->rates || !lengths_differ(comparison))
		return NULL;
	bool are_whole = before->runs_to_exit && before->runs_to_exit == after->runs_to_exit;
	return xasprintf("The recordings differ in length: the baseline covers %s, and the other "
			 "%s. %s --rates compares amounts a second.",
			 as_time((uint64_t)before->covered_usec).text,
			 as_time((uint64_t)after->covered_usec).text,
			 are_whole ? "Both ran to the program's end, so this is a real change if "
				     "it had the same work; if not,"
				   : "That alone changes every amount;");
}
