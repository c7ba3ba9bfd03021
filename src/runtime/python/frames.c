#include "runtime/python/frames.h"

#include <stdlib.h>

enum { INSTRUCTION_BYTES = 2 };

void frame_context_clear(struct frame_context *context)
{
	array_for_each (text, &context->texts)
		free(*text);
	context->texts.count = 0;
}

void frame_context_deinit(struct frame_context *context)
{
	frame_context_clear(context);
	array_deinit(&context->texts);
	variable_reader_deinit(&context->variables);
}

static int64_t instruction_index(struct python_memory target, const struct chain_link *link)
{
	const struct python_offsets *at = &target.layout->at;
	if (target.layout->frames_are_objects)
		return (int64_t)link->instruction;
	uint64_t bytecode = link->code + (uint64_t)at->code.size;
	if (link->copy_index) { /* a count, then a pointer to each copy */
		uint64_t copies = python_read_word(target, link->code, at->code.copies);
		bytecode = python_read_word(
			target, copies, (1 + (int64_t)link->copy_index) * (int)sizeof(uint64_t));
	}
	return (int64_t)(link->instruction - bytecode) / INSTRUCTION_BYTES;
}

static void copy_variables(struct frame_context *context, const struct chain_link *link,
			   struct python_frame *frame)
{
	struct python_memory live = {context->live ?: context->target.memory,
				     context->target.layout};
	struct variable_lines lines =
		variables_read(&context->variables, live, link, context->is_running);
	array_push(&context->texts, lines.arguments);
	array_push(&context->texts, lines.locals);
	frame->arguments = lines.arguments;
	frame->locals = lines.locals;
}

enum frame_status python_frame_copy(struct frame_context *context, const struct chain_link *link,
				    struct python_code *code, struct python_frame *frame)
{
	int64_t instruction = instruction_index(context->target, link);
	*frame = (struct python_frame){
		.code = code, .instruction = instruction, .anchor = link->anchor};
	if (!context->target.layout->frames_are_objects) {
		if (instruction < -1 || instruction > (int64_t)code->identity.instructions)
			return FRAME_OUTSIDE;
		if (!link->in_generator && instruction < code->first_traceable)
			return FRAME_STARTING;
	}
	if (context->reads_locals)
		copy_variables(context, link, frame);
	return FRAME_SHOWN;
}

void python_frame_decode(struct frame_context *context, const struct python_frame *frame,
			 struct frame_list *frames)
{
	struct position_range *range =
		code_position(frame->code, context->target.layout, frame->instruction);
	context->lines_lost += range == &frame->code->unknown;
	*array_append(&frames->frames) = (struct stack_frame){
		.language = "python",
		.function = frame->code->name,
		.path = frame->code->path,
		.line = range->position.line,
		.end_line = range->position.end_line,
		.column = range->position.column,
		.end_column = range->position.end_column,
		.arguments = frame->arguments,
		.locals = frame->locals,
		.memo = &range->memo,
		.anchor = frame->anchor,
	};
}

enum frame_status python_frame_append(struct frame_context *context, const struct chain_link *link,
				      struct python_code *code, struct frame_list *frames)
{
	struct python_frame frame;
	enum frame_status status = python_frame_copy(context, link, code, &frame);
	if (status == FRAME_SHOWN)
		python_frame_decode(context, &frame, frames);
	return status;
}
