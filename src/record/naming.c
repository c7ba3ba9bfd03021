#include "record/naming.h"

#include "base/cleanup.h"
#include "runtime/python/dispatch.h"

#include <string.h>

void naming_deinit(struct naming *naming)
{
	array_deinit(&naming->site_ends);
	array_deinit(&naming->site_frames);
	array_deinit(&naming->stacks);
	array_deinit(&naming->words);
}

static void add_named_site(struct naming *naming, const struct site *site)
{
	struct catalog *catalog = &naming->run->catalog;
	struct frame frame = {
		.function = catalog_add_string(catalog, site->text),
		.path = catalog_add_string(catalog, site->text + strlen(site->text) + 1),
		.line = site->line,
		.end_line = site->end_line,
		.column = site->column,
		.end_column = site->end_column,
		.language = (language_id)site->language,
	};
	array_push(&naming->site_frames, catalog_add_frame(catalog, &frame));
}

static void add_native_site(struct naming *naming, const struct site *site)
{
	struct image *image = site->image;
	struct catalog *catalog = &naming->run->catalog;
	string_id module = catalog_add_string(catalog, image_path(image));
	string_id build_id = catalog_add_string(catalog, image_build_id(image));

	const struct source_location *locations;
	size_t count = symbolizer_describe(naming->symbolizer, image, site->address, &locations);
	for (const struct source_location *location = locations; location < locations + count;
	     location++) {
		if (site->language == LANGUAGE_PYTHON && location->inlined &&
		    python_is_dispatch(location->function))
			continue;
		bool located = location->path && location->line > 0;
		struct frame frame = {
			.function = catalog_add_string(catalog, location->function),
			.path = located ? catalog_add_string(catalog, location->path) : module,
			.module = module,
			.build_id = build_id,
			.line = located ? location->line : 0,
			.column = located && location->column > 0 ? location->column : NO_COLUMN,
			.end_column = NO_COLUMN,
			.language = image_is_jit(image) ? LANGUAGE_JIT : LANGUAGE_NATIVE,
			.inlined = location->inlined,
		};
		array_push(&naming->site_frames, catalog_add_frame(catalog, &frame));
	}
}

static void add_traces(struct naming *naming, const struct batch *batch)
{
	AUTO_ARRAY ARRAY(frame_id) frames = {0};
	array_for_each (each, &batch->traces) {
		const struct trace *trace = *each;
		frames.count = 0;
		for (uint32_t i = 0; i < trace->depth; i++) {
			size_t site = trace->sites[i] - 1;
			size_t first = site > 0 ? naming->site_ends.items[site - 1] : 0;
			for (size_t at = first; at < naming->site_ends.items[site]; at++)
				array_push(&frames, naming->site_frames.items[at]);
		}
		struct stack stack = {frames.items, (uint32_t)frames.count, trace->truncated};
		array_push(&naming->stacks, catalog_add_stack(&naming->run->catalog, stack));
	}
}

static void add_definitions(struct naming *naming, struct batch *batch)
{
	struct run *run = naming->run;
	array_for_each (site, &batch->sites) {
		if ((*site)->image)
			add_native_site(naming, *site);
		else
			add_named_site(naming, *site);
		array_push(&naming->site_ends, naming->site_frames.count);
	}
	add_traces(naming, batch);
	array_for_each (word, &batch->words)
		array_push(&naming->words, catalog_add_string(&run->catalog, *word));
	array_for_each (thread, &batch->threads)
		run_add_thread(run, thread->pid, thread->tid, thread->name);
	array_for_each (process, &batch->processes)
		array_push(&run->processes, *process);
	batch->processes.count = 0;
}

static stack_id stack_of(const struct naming *naming, trace_id trace)
{
	return trace ? naming->stacks.items[trace - 1] : 0;
}

static string_id string_of(const struct naming *naming, string_id word)
{
	return word ? naming->words.items[word - 1] : 0;
}

static struct activity renamed(const struct naming *naming, struct activity activity)
{
	activity.stack = stack_of(naming, activity.stack);
	activity.syscall = string_of(naming, activity.syscall);
	return activity;
}

/* Traces that differ only within a line are one stack, so their counts merge. */
static void add_entries(const struct naming *naming, struct batch *batch)
{
	struct window *window = &batch->window;
	AUTO(interner_deinit) struct interner seen = {0};
	for (uint32_t row = 1; row <= table_count(&batch->counts); row++) {
		struct activity activity =
			renamed(naming, *(const struct activity *)table_key(&batch->counts, row));
		uint32_t entry = interner_add(&seen, &activity, sizeof activity);
		array_extend(&window->entries, entry);
		window->entries.items[entry - 1].activity = activity;
		window->entries.items[entry - 1].count +=
			*(uint64_t *)table_value(&batch->counts, row);
	}
}

void naming_apply(struct naming *naming, struct batch *batch)
{
	struct window *window = &batch->window;
	add_definitions(naming, batch);
	add_entries(naming, batch);
	array_for_each (sample, &window->raw)
		sample->activity = renamed(naming, sample->activity);
	array_for_each (growth, &window->growth)
		growth->stack = stack_of(naming, growth->stack);
	array_for_each (event, &window->heap) {
		event->stack = stack_of(naming, event->stack);
		event->allocator = string_of(naming, event->allocator);
	}
}
