/* The source of heap mode: serves the channels, and checks each process's program in turn. */
#include "base/cleanup.h"
#include "record/source/heap_events.h"

#include <inttypes.h>

#define CHECK_NSEC (15 * NSEC_PER_MSEC)
/* While a thread may have begun to wait for sprof, and while one is known to. */
#define WATCH_NSEC NSEC_PER_MSEC
#define WATCH_NSEC_A_PROCESS (50 * NSEC_PER_USEC) /* about twenty times what it takes */
#define HURRY_NSEC (100 * NSEC_PER_USEC)
/* A child that has a channel may not have been checked yet when its parent ends. */
#define UNUSED_CHANNEL_NSEC (2 * NSEC_PER_SEC)

struct heap_source {
	struct source source;
	struct heap_events events;
	struct collector *collector;
	struct process_part part;
};

struct check_timer {
	int64_t due_nsec;
	int64_t gap_nsec;
};

static void receive_all(struct heap_source *heap, bool skip_unfinished)
{
	array_for_each (reader, &heap->collector->readers)
		heap_events_receive(&heap->events, *reader, reader_end(*reader), skip_unfinished);
}

static bool serve(struct source *source, int64_t until_nsec)
{
	struct heap_source *heap = (struct heap_source *)source;
	do {
		collector_wait(heap->collector, until_nsec);
		receive_all(heap, false);
	} while (kernel_now() < until_nsec);
	return true;
}

/* Returns the time until the next check. */
static int64_t check_process(struct heap_source *heap, struct process *process)
{
	struct sampler *sampler = heap->source.sampler;
	struct thread *thread = process_any_thread(process);
	if (!thread)
		return CHECK_NSEC;
	if (sampler_prepare(sampler, thread))
		sampler_confirm(sampler, thread);
	enum coverage coverage = heap_programs_check(&heap->events.programs, thread);
	AUTO_FREE char *maps = heap_programs_take_first_maps(&heap->events.programs, process);
	heap_events_add_older_mappings(&heap->events, process, maps);
	switch (coverage) {
	case COVERED:
		heap_events_check_objects(&heap->events, thread);
		return heap->events.programs.had_offers ? WATCH_NSEC : CHECK_NSEC;
	case CONNECTING:
		return HURRY_NSEC;
	case MAY_CONNECT:
		return WATCH_NSEC;
	default:
		heap_events_forget_program(&heap->events, process);
		return CHECK_NSEC;
	}
}

static void report_losses(struct heap_source *heap)
{
	array_for_each (reader, &heap->collector->readers) {
		heap_events_count_drops(&heap->events, reader_take_drops(*reader));
		if (reader_has_stalled(*reader))
			diagnostics_notice(
				&heap->source.sampler->buffer.diagnostics, "heap_stalled",
				"sprof fell behind and the program went on, so some heap "
				"samples lack their stack or their Python frames");
	}
}

/* A command's own channel is the first, and any program may still come to it. */
static void close_unused_channels(struct heap_source *heap, int64_t now)
{
	const struct sampler *sampler = heap->source.sampler;
	array_for_each (process, &sampler->table.processes) {
		struct channel_reader *reader =
			heap_sender_of(&heap->events.senders, *process)->reader;
		if (reader)
			reader->used_nsec = now;
	}
	for (size_t i = heap->collector->readers.count; i-- > sampler->config.is_launched;) {
		struct channel_reader *reader = heap->collector->readers.items[i];
		if (now - reader->used_nsec >= UNUSED_CHANNEL_NSEC && !reader_has_message(reader))
			collector_remove(heap->collector, i);
	}
}

static void check(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	int64_t start = kernel_now(), gap_nsec = CHECK_NSEC;
	array_for_each (process, &source->sampler->table.processes) {
		struct check_timer *timer = process_part(*process, heap->part);
		if (start >= timer->due_nsec) {
			timer->gap_nsec = check_process(heap, *process);
			timer->due_nsec = start + timer->gap_nsec;
		}
		gap_nsec = MIN(gap_nsec, timer->gap_nsec);
	}
	report_losses(heap);
	close_unused_channels(heap, start);
	if (gap_nsec == WATCH_NSEC)
		gap_nsec = MIN(WATCH_NSEC + (int64_t)source->sampler->table.processes.count *
						    WATCH_NSEC_A_PROCESS,
			       CHECK_NSEC);
	source->due_nsec = start + gap_nsec;
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct heap_source *heap = (struct heap_source *)source;
	if (event->kind == PROCESS_ENDED) {
		receive_all(heap, false);
		heap_events_end_process(&heap->events, event->process);
	}
	if (event->kind == PROCESS_ENDED || event->kind == PROCESS_REMOVED) {
		heap_programs_leave(&heap->events.programs, event->process, false);
		heap_events_remove_process(&heap->events, event->process);
	}
}

static void restate(struct source *source)
{
	heap_events_restate(&((struct heap_source *)source)->events);
}

/* The shims stop first: once its slots are restored, a program's frees are no longer seen. */
static void finish(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	struct sampler *sampler = source->sampler;
	receive_all(heap, true);
	report_losses(heap);
	array_for_each (reader, &heap->collector->readers)
		reader_stop(*reader);
	array_for_each (process, &sampler->table.processes)
		heap_programs_leave(&heap->events.programs, *process, true);
	if (!heap->events.latest_sampled_key && !heap->events.programs.has_explained)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "heap_empty",
			"no allocation was sampled, at one in about %" PRId64
			" bytes; a smaller --heap-interval sees smaller heaps, and --memory "
			"sees what does not come from malloc, new or mmap",
			sampler->config.heap_interval_bytes);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->heap_collector != NULL;
}

static void init(struct source *source)
{
	struct heap_source *heap = (struct heap_source *)source;
	struct sampler *sampler = source->sampler;
	heap->collector = sampler->config.heap_collector;
	heap->part = process_table_add_process_part(&sampler->table, sizeof(struct check_timer));
	heap_events_init(&heap->events, sampler);
	source->due_nsec = 0;
}

static bool start(struct source *source, struct error *error)
{
	return source->sampler->config.is_launched ||
	       heap_programs_attach_all(&((struct heap_source *)source)->events.programs, error);
}

static void deinit(struct source *source)
{
	heap_events_deinit(&((struct heap_source *)source)->events);
}

const struct source_ops heap_source = {
	.size = sizeof(struct heap_source),
	.is_wanted = is_wanted,
	.init = init,
	.start = start,
	.work = check,
	.wait = serve,
	.handle_event = handle_event,
	.restate = restate,
	.finish = finish,
	.deinit = deinit,
};
