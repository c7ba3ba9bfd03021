#include "record/stack/intern.h"

const struct raw_frame *intern_frame(struct stack_table *table, const struct stack_frame *frame)
{
	if (frame->native)
		return stack_table_native_frame(table, (struct raw_frame){frame->native->image,
									  frame->native->address,
									  frame->hides});
	/* Variables differ between frames at one position. */
	uint64_t *memo = frame->arguments || frame->locals ? NULL : frame->memo;
	const struct raw_frame *raw = memo ? stack_table_recall(table, *memo) : NULL;
	if (raw)
		return raw;
	struct frame_text text = {frame->function, frame->path, frame->arguments, frame->locals};
	struct source_span span = {frame->line, frame->end_line, frame->column, frame->end_column};
	raw = stack_table_named_frame(table, frame->language, text, span);
	if (memo)
		*memo = stack_table_memo(table, raw);
	return raw;
}

void intern_frames(struct stack_table *table, const struct frame_list *frames, raw_frame_list *raw)
{
	array_for_each (frame, &frames->frames)
		array_push(raw, intern_frame(table, frame));
}

void intern_walk(struct stack_table *table, const struct walk *walk, raw_frame_list *raw)
{
	array_for_each (frame, &walk->frames)
		array_push(raw,
			   stack_table_native_frame(
				   table, (struct raw_frame){frame->image, frame->address, NULL}));
}
