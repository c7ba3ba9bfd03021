#include "runtime/v8/v8.h"

#include "base/alloc.h"
#include "runtime/unsupported.h"
#include "runtime/v8/naming.h"

#include <stdio.h>

/* If so many stacks have functions, and none of those is in a script, the layout is wrong. */
enum { MOST_FAILED_STACKS = 100 };

struct v8_process {
	struct v8_walk walk;
	struct v8_reader reader;
	bool is_layout_proved;
	int failed_stacks;
};

static void *probe(struct image *image)
{
	return v8_library_probe(image);
}

static enum attach_result refuse(const struct runtime *runtime, const struct v8_library *library,
				 const char *detail)
{
	char found[80];
	snprintf(found, sizeof found, "V8 %d.%d%s", library->major, library->minor, detail);
	return report_unsupported(runtime, "v8_unsupported", found, "the V8 of Node 18 to 26");
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	const struct v8_library *library = probed;
	if (!library->is_known)
		return refuse(runtime, library,
			      library->tagged_size < 8 ? " with compressed pointers" : "");
	struct v8_process *process = xcalloc(1, sizeof *process);
	process->walk = (struct v8_walk){.runtime = runtime, .library = library};
	v8_reader_init(&process->reader, library, runtime->memory);
	runtime->state = process;
	return ATTACH_DONE;
}

static void detach(struct runtime *runtime)
{
	struct v8_process *process = runtime->state;
	array_deinit(&process->walk.frames);
	v8_reader_deinit(&process->reader);
	free(process);
}

static void begin_walk(struct runtime *runtime, const struct walk_input *input)
{
	(void)input;
	((struct v8_process *)runtime->state)->walk.frames.count = 0;
}

static enum step step(struct runtime *runtime, struct walker *walker,
		      const struct walk_cursor *frame, struct registers *caller)
{
	struct v8_process *process = runtime->state;
	if (process->failed_stacks == MOST_FAILED_STACKS)
		return STEP_DECLINED;
	return v8_step(&process->walk, walker, frame, caller);
}

/* By the native frames that the innermost of V8's own has called. */
static void add_activity(const struct v8_walk *own, const struct walk *walk,
			 struct frame_list *frames)
{
	array_for_each (frame, &walk->frames) {
		if (frame->is_managed)
			return;
		const char *marker = frame->image == own->runtime->image
					     ? v8_library_marker_at(own->library, frame->address)
					     : NULL;
		if (marker) {
			array_push(&frames->frames,
				   stack_frame_marker(marker, own->frames.items[0].sp));
			return;
		}
	}
}

/* Such as an inline cache. The interpreter's own code stays hidden. */
static void add_built_in_leaf(const struct v8_walk *own, const struct walk *walk,
			      struct frame_list *frames)
{
	const struct v8_frame *leaf = &own->frames.items[0];
	if (walk->frames.items[0].is_managed &&
	    walk->frames.items[0].image == own->runtime->image &&
	    (leaf->type > 0 || leaf->return_count > 0))
		array_push(&frames->frames, (struct stack_frame){.native = &walk->frames.items[0],
								 .language = "native",
								 .anchor = leaf->sp});
}

static enum naming_result name_walk(struct runtime *runtime, const struct walk *walk,
				    struct frame_list *frames)
{
	struct v8_process *process = runtime->state;
	if (process->walk.frames.count == 0)
		return NAMING_NO_FRAMES;
	add_activity(&process->walk, walk, frames);
	if (runtime->mixed)
		add_built_in_leaf(&process->walk, walk, frames);
	size_t markers = frames->frames.count;
	struct v8_naming counts = v8_name_frames(&process->reader, &process->walk, frames);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_FRAMES_LOST, counts.frames_lost);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_LINES_LOST, counts.lines_lost);
	process->is_layout_proved |= counts.scripted > 0;
	if (!process->is_layout_proved && counts.frames_lost > 0 &&
	    ++process->failed_stacks == MOST_FAILED_STACKS)
		refuse(runtime, process->walk.library, " with an unknown layout");
	frames->truncated = walk->end != WALK_ROOT;
	/* If nothing could be named, as when the process has ended, native frames say more. */
	bool is_named =
		counts.scripted > 0 || (process->is_layout_proved && counts.frames_lost == 0);
	return is_named && frames->frames.count > markers ? NAMING_DONE : NAMING_NO_FRAMES;
}

const struct runtime_ops v8_ops = {
	.language = "javascript",
	.symbol = "v8dbg_TaggedSize",
	.probe = probe,
	.attach = attach,
	.detach = detach,
	.begin_walk = begin_walk,
	.step = step,
	.name_walk = name_walk,
};
