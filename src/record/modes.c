#include "record/modes.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/heap_channel.h"
#include "record/source/inherited.h"

#include <string.h>

static const struct {
	enum tick_scope tick_scope;
	enum weighting weighting;
	bool wants_waiting_stacks;
} modes[MODE_COUNT] = {
	[MODE_WALL] = {TICK_ALL_THREADS, WEIGH_ELAPSED_TIME, true},
	[MODE_CPU] = {TICK_ALL_THREADS, WEIGH_CPU_TIME, false},
	[MODE_GIL] = {TICK_GIL_HOLDERS, WEIGH_GIL_TIME, true},
	[MODE_HEAP] = {TICK_NOTHING, WEIGH_NOTHING, false},
};

struct sampler_config mode_sampler_config(const struct record_settings *settings)
{
	struct heap_channel *channel = settings->heap_channel;
	bool has_selectors = selection_has_selectors(&settings->selection);
	return (struct sampler_config){
		.selection = &settings->selection,
		.target_pid = selection_single_pid(&settings->selection),
		.is_launched = settings->launched,
		.follows_children = settings->children,
		.records_forks = settings->children || has_selectors,
		.suggests_children = settings->suggests_children && !settings->snapshot,
		/* Otherwise a run would grow with each process that comes and goes. */
		.defines_lazily = has_selectors && settings->mode == MODE_CPU && !settings->memory,
		.interval_nsec = settings->interval_usec * NSEC_PER_USEC,
		.keeps_times = settings->raw,
		.tick_scope = settings->snapshot ? TICK_SNAPSHOT : modes[settings->mode].tick_scope,
		.weighting = modes[settings->mode].weighting,
		.wants_waiting_stacks = modes[settings->mode].wants_waiting_stacks,
		.finds_waits = settings->mode == MODE_WALL,
		.samples_tasks = settings->tasks,
		.reads_locals = settings->locals,
		.frame_kind = settings->frames,
		.ptrace = settings->nonblocking ? PTRACE_USE_NEVER : settings->ptrace,
		.shows_kernel = settings->kernel,
		.kernel_symbols = settings->kernel_symbols,
		.early_events = settings->early_events,
		.may_hold = !settings->nonblocking,
		.tracks_resident_memory = settings->memory,
		.heap_collector = channel ? heap_channel_collector(channel) : NULL,
		.heap_interval_bytes = settings->heap_interval_bytes,
	};
}

struct inherited_events *mode_attach_early_events(const struct record_settings *settings)
{
	struct sampler_config config = mode_sampler_config(settings);
	return inherited_attach_early(&config);
}

static void describe_selection(const struct selection *selection, word_list *words)
{
	AUTO_FREE char *options = selection_describe(selection);
	for (char *rest = options; rest;)
		word_list_add(words, strsep(&rest, " "));
}

void mode_describe_run(const struct record_settings *settings, const struct process *target,
		       struct run *header)
{
	header->mode = settings->mode;
	header->interval_usec = settings->interval_usec;
	header->heap_interval_bytes = settings->heap_channel ? settings->heap_interval_bytes : 0;
	header->memory_interval_usec = settings->memory ? RESIDENT_INTERVAL_USEC : 0;
	header->tracks_pages = settings->memory;
	header->samples_tasks = settings->tasks;
	header->pid = target ? target->pid : 0;
	for (char *const *word = settings->command; word && *word; word++)
		word_list_add(&header->command, *word);
	if (!target)
		describe_selection(&settings->selection, &header->command);
	else if (header->command.count == 0)
		word_list_add_all(&header->command, &target->program.command);
	array_for_each (label, &settings->labels)
		run_add_label(header, label->key, label->value);
}
