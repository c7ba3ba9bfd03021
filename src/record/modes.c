#include "record/modes.h"

#include "base/clock.h"
#include "record/heap_channel.h"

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
	return (struct sampler_config){
		.target_pid = settings->pid,
		.is_launched = settings->launched,
		.interval_nsec = settings->interval_usec * NSEC_PER_USEC,
		.keeps_times = settings->raw,
		.tick_scope = settings->snapshot ? TICK_SNAPSHOT : modes[settings->mode].tick_scope,
		.weighting = modes[settings->mode].weighting,
		.wants_waiting_stacks = modes[settings->mode].wants_waiting_stacks,
		.frame_kind = settings->frames,
		.ptrace = settings->nonblocking ? PTRACE_USE_NEVER : settings->ptrace,
		.may_hold = !settings->nonblocking,
		.tracks_resident_memory = settings->memory,
		.heap_collector = channel ? heap_channel_collector(channel) : NULL,
		.heap_interval_bytes = settings->heap_interval_bytes,
	};
}

void mode_describe_run(const struct record_settings *settings, const word_list *command,
		       struct run *header)
{
	header->mode = settings->mode;
	header->interval_usec = settings->interval_usec;
	header->heap_interval_bytes = settings->heap_channel ? settings->heap_interval_bytes : 0;
	header->memory_interval_usec = settings->memory ? RESIDENT_INTERVAL_USEC : 0;
	header->pid = settings->pid;
	for (char *const *word = settings->command; word && *word; word++)
		word_list_add(&header->command, *word);
	if (header->command.count == 0)
		word_list_add_all(&header->command, command);
	array_for_each (label, &settings->labels)
		run_add_label(header, label->key, label->value);
}
