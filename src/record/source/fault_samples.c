#include "record/source/fault_samples.h"

#include "base/cleanup.h"
#include "record/process/thread_name.h"
#include "target/kernel.h"

#include <string.h>

struct process_faults {
	touch_list touches;
	uint64_t confirmed_reading; /* the latest in which it was checked for an exec */
};

static bool open_rings(struct fault_samples *faults, struct error *error)
{
	AUTO(perf_probe_deinit) struct perf_probe probe;
	if (!perf_probe_init(&probe, error))
		return false;
	return fault_rings_init(&faults->rings, probe.sees_kernel) ||
	       error_set(error, "their rings cannot be mapped (%s)%s", strerror(errno),
			 errno == ENOMEM ? "; raise ulimit -l" : "");
}

static long ring_descriptors(const struct fault_samples *faults)
{
	return (long)(FAULT_RINGS * fault_rings_cpu_count(&faults->rings));
}

void fault_samples_init(struct fault_samples *faults, struct sampler *sampler)
{
	*faults = (struct fault_samples){
		.sampler = sampler,
		.part = process_table_add_process_part(&sampler->table,
						       sizeof(struct process_faults)),
	};
	struct error refusal;
	faults->is_sampling = open_rings(faults, &refusal);
	if (!faults->is_sampling) {
		policy_note_unsampled_faults(&sampler->policy);
		/* In heap mode resident memory is a side line, and its report says so. */
		if (!sampler->config.heap_collector)
			diagnostics_notice(
				&sampler->buffer.diagnostics, "faults_refused",
				"page faults cannot be sampled, so the causes of jumps in "
				"resident memory are estimates, and slow growth has "
				"none: %s",
				refusal.message);
		return;
	}
	sampler->table.fds.left -= ring_descriptors(faults);
	fault_coverage_init(&faults->coverage, sampler, &faults->rings);
	faults->holds = fault_holds_create(sampler, &faults->rings);
}

void fault_samples_deinit(struct fault_samples *faults)
{
	if (!faults->is_sampling)
		return;
	faults->is_sampling = false;
	fault_coverage_deinit(&faults->coverage);
	fault_holds_destroy(TAKE(faults->holds));
	faults->sampler->table.fds.left += ring_descriptors(faults);
	fault_rings_deinit(&faults->rings);
}

touch_list *fault_samples_touches(const struct fault_samples *faults, const struct process *process)
{
	return &((struct process_faults *)process_part(process, faults->part))->touches;
}

void fault_samples_handle_event(struct fault_samples *faults, const struct process_event *event)
{
	if (faults->is_sampling)
		fault_coverage_handle_event(&faults->coverage, event);
	if (event->kind != PROCESS_REMOVED)
		return;
	if (faults->is_sampling)
		fault_holds_remove(faults->holds, event->process);
	touch_list *touches = fault_samples_touches(faults, event->process);
	array_for_each (touch, touches)
		raw_stack_release(touch->stack);
	array_deinit(touches);
}

bool fault_samples_are_urgent(const struct fault_samples *faults)
{
	return faults->is_sampling && fault_rings_are_filling(&faults->rings);
}

/* The program is confirmed once in a reading. */
static bool confirm(struct fault_samples *faults, struct process *process)
{
	struct process_faults *state = process_part(process, faults->part);
	struct thread *thread = process_any_thread(process);
	if (thread && state->confirmed_reading != faults->readings) {
		state->confirmed_reading = faults->readings;
		sampler_confirm(faults->sampler, thread);
		sampler_prepare(faults->sampler, thread);
	}
	return process->program.space && !process->program.unreadable;
}

void fault_samples_prepare(struct fault_samples *faults, struct process *process)
{
	struct thread *thread = process_any_thread(process);
	if (!faults->is_sampling || !thread)
		return;
	const struct sampler_config *config = &faults->sampler->config;
	enum fault_need need = confirm(faults, process) ? NEEDS_SAMPLES : NEEDS_NO_SAMPLES;
	bool is_interpreted =
		need && config->frame_kind != FRAMES_NATIVE && program_has_runtime(thread);
	if (is_interpreted)
		need = config->may_hold ? NEEDS_HOLDS : NEEDS_NO_SAMPLES;
	if (is_interpreted && !config->may_hold)
		diagnostics_notice(
			&faults->sampler->buffer.diagnostics, "faults_need_holds",
			"--nonblocking cannot take interpreted frames at a page fault, so the "
			"growth of %d (%s) is estimated; leave it out, or use --frames native",
			process->pid, program_name(process));
	if (need == NEEDS_HOLDS)
		fault_holds_update(faults->holds, thread);
	else
		fault_holds_remove(faults->holds, process);
	fault_coverage_set_need(&faults->coverage, process, need);
}

/* A brief thread may have ended before anything else saw it. Returns any that can be walked. */
static struct thread *find_thread(struct sampler *sampler, struct process *process, pid_t tid)
{
	struct thread *other = process_any_thread(process);
	struct thread *thread = process_table_find_thread(&sampler->table, tid);
	if (!thread && other && !process_table_has_seen(&sampler->table, tid, sampler->now_nsec)) {
		thread = process_table_add_thread(&sampler->table, process, tid, kernel_now());
		if (!*thread->name.text)
			thread_name_assume(thread, &sampler->buffer, other->name.text);
	}
	return thread && !(thread->is_gone && other) ? thread : other;
}

static struct built_stack build_stack(struct fault_samples *faults, struct thread *thread,
				      const struct perf_sample *sample)
{
	struct sampler *sampler = faults->sampler;
	if (!thread || !sample->registers.known)
		return (struct built_stack){0};
	struct capture capture = capture_of_sample(thread, sample);
	capture.is_late = true;
	capture.decoded = fault_holds_take(faults->holds, sample);
	capture.runtime.result = capture.decoded ? COPY_TAKEN : COPY_NO_FRAMES;
	struct built_stack built = stack_build_aside(&sampler->builder, &capture);
	/* Its native frames would name a function of the interpreter as the culprit. */
	if (built.lacks_runtime_frames && sampler->config.frame_kind != FRAMES_MIXED)
		built.stack =
			stack_table_marker(&sampler->buffer.stacks, INTERPRETED_FRAMES_LOST, true);
	sampler_count(sampler, STAT_FAULT_STACKS_LOST, built.lacks_runtime_frames);
	sampler_count(sampler, STAT_PERF_STACKS_CUT, built.walk_end == WALK_NEEDS_STACK);
	return built;
}

static void take_fault(void *context, const struct fault *fault)
{
	struct fault_samples *faults = context;
	struct sampler *sampler = faults->sampler;
	const struct perf_sample *sample = &fault->sample;
	struct process *process = process_table_find(&sampler->table, sample->pid);
	bool is_readable = process && confirm(faults, process);
	struct thread *thread = is_readable ? find_thread(sampler, process, sample->tid) : NULL;
	struct fault_family *family = fault_coverage_accept(&faults->coverage, fault);
	if (!family || !is_readable)
		return;
	sampler_count(sampler, STAT_FAULT_SAMPLES, 1);
	struct built_stack built = build_stack(faults, thread, sample);
	if (!built.stack)
		built.stack = stack_table_marker(&sampler->buffer.stacks, "[unknown]", true);
	array_push(fault_samples_touches(faults, process),
		   (struct touch){
			   {sample->pid, sample->tid},
			   raw_stack_hold(built.stack),
			   sample->address - sample->address % (uint64_t)getpagesize(),
			   fault_coverage_count(&faults->coverage, family, fault, &built),
			   sample->time_nsec,
			   fault->was_mapped,
		   });
}

void fault_samples_read(struct fault_samples *faults)
{
	if (!faults->is_sampling)
		return;
	int64_t began_nsec = kernel_now();
	faults->readings++;
	fault_coverage_begin_reading(&faults->coverage);
	sampler_count(faults->sampler, STAT_FAULT_SAMPLES_DROPPED,
		      fault_rings_read(&faults->rings, take_fault, faults));
	fault_holds_flush(faults->holds, began_nsec);
	sampler_handle_events(faults->sampler);
}

void fault_samples_set_resting(struct fault_samples *faults, pid_t tid, bool is_resting)
{
	struct thread *thread = process_table_find_thread(&faults->sampler->table, tid);
	if (thread)
		fault_coverage_set_resting(&faults->coverage, thread, is_resting);
}

void fault_samples_update(struct fault_samples *faults)
{
	if (faults->is_sampling)
		fault_coverage_update(&faults->coverage);
}
