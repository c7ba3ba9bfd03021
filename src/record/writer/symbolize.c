#include "record/writer/symbolize.h"

#include "base/macros.h"

#include <string.h>
#include <unistd.h>

void symbolized_stacks_deinit(struct symbolized_stacks *known)
{
	map_deinit(&known->frames);
	interner_deinit(&known->lists);
	array_deinit(&known->new_list);
	map_deinit(&known->stacks);
	array_deinit(&known->scratch);
	late_names_deinit(&known->late_names);
}

void symbolized_stacks_forget(struct symbolized_stacks *known, const struct stack_garbage *garbage)
{
	array_for_each (frame, &garbage->frames)
		map_remove(&known->frames, (uintptr_t)*frame);
	array_for_each (stack, &garbage->stacks)
		map_remove(&known->stacks, (uintptr_t)*stack);
}

static void add_named_frame(struct symbolized_stacks *known, const struct named_frame *named)
{
	struct catalog *catalog = known->catalog;
	const char *path = strchr(named->text, 0) + 1;
	const char *arguments = strchr(path, 0) + 1, *locals = strchr(arguments, 0) + 1;
	struct frame frame = {
		.function = catalog_add_string(catalog, named->text),
		.path = catalog_add_string(catalog, path),
		.arguments = *arguments ? catalog_add_string(catalog, arguments) : 0,
		.locals = *locals ? catalog_add_string(catalog, locals) : 0,
		.line = named->span.line,
		.end_line = named->span.end_line,
		.column = named->span.column,
		.end_column = named->span.end_column,
		.language = catalog_add_language(catalog, named->language),
	};
	/* Compiled code with no source file is known by its module, as native code is. */
	if (frame.language != LANGUAGE_MARKER &&
	    !catalog_language(catalog, frame.language)->interpreted)
		frame.module = frame.path;
	array_push(&known->new_list, (struct listed_frame){catalog_add_frame(catalog, &frame), 0});
}

static frame_id add_unnamed_frame(struct symbolized_stacks *known, const struct raw_frame *raw,
				  struct frame frame)
{
	struct catalog *catalog = known->catalog;
	struct perf_map *map = image_perf_map(raw->image);
	const Elf64_Phdr *code = image_code_segment(raw->image, raw->address);
	if (map || code)
		frame.address = raw->address;
	if (map) {
		frame.pid = image_pid(raw->image);
	} else if (code) {
		uint64_t in_page = MIN(code->p_vaddr % (uint64_t)getpagesize(), code->p_offset);
		frame.code_address = code->p_vaddr - in_page;
		frame.code_offset = code->p_offset - in_page;
	}
	uint32_t before = interner_count(&catalog->frames);
	frame_id id = catalog_add_frame(catalog, &frame);
	if (map && id > before)
		late_names_await(&known->late_names, map,
				 (struct jit_address){frame.pid, frame.address});
	return id;
}

static void add_native_frames(struct symbolized_stacks *known, const struct raw_frame *raw)
{
	struct catalog *catalog = known->catalog;
	string_id module = catalog_add_string(catalog, image_path(raw->image));
	string_id build_id = catalog_add_string(catalog, image_build_id(raw->image));

	const struct source_location *locations;
	size_t count = symbolizer_describe(known->symbolizer, raw->image, raw->address, &locations);
	for (size_t i = 0; i < count; i++) {
		const struct source_location *location = &locations[i];
		if (location->inlined && raw->hides && raw->hides(location->function))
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
			.language = image_is_jit(raw->image) ? LANGUAGE_JIT : LANGUAGE_NATIVE,
			.inlined = location->inlined,
			.unnamed = catalog_add_string(catalog, location->unnamed),
		};
		frame_id id = frame.unnamed ? add_unnamed_frame(known, raw, frame)
					    : catalog_add_frame(catalog, &frame);
		array_push(&known->new_list, (struct listed_frame){id, location->wrappers});
	}
}

static const struct listed_frame *frames_of(struct symbolized_stacks *known,
					    const struct raw_frame *frame)
{
	const struct listed_frame *list = map_get(&known->frames, (uintptr_t)frame);
	if (list)
		return list;
	known->new_list.count = 0;
	if (frame->image)
		add_native_frames(known, frame);
	else
		add_named_frame(known, CONTAINER_OF(frame, struct named_frame, raw));
	array_push(&known->new_list, (struct listed_frame){0});

	uint32_t id = interner_add(&known->lists, known->new_list.items,
				   known->new_list.count * sizeof *list);
	list = interner_get(&known->lists, id)->bytes;
	map_put(&known->frames, (uintptr_t)frame, (void *)list);
	return list;
}

void symbolize_frame(struct symbolized_stacks *known, const struct raw_frame *frame)
{
	frames_of(known, frame);
}

/* A wrapper and its function are one frame, with the function's line. */
static bool merge_wrapper(struct catalog *catalog, frame_id *callee, frame_id wrapper)
{
	struct frame inner = *catalog_frame(catalog, *callee);
	const struct frame *outer = catalog_frame(catalog, wrapper);
	if (inner.function != outer->function || inner.module != outer->module)
		return false;
	inner.inlined &= outer->inlined;
	*callee = catalog_add_frame(catalog, &inner);
	return true;
}

static void list_frames(struct symbolized_stacks *known, const struct raw_stack *raw)
{
	uint32_t callee_wrappers = UINT32_MAX;
	known->scratch.count = 0;
	for (uint32_t i = 0; i < raw->depth; i++) {
		for (const struct listed_frame *frame = frames_of(known, raw->frames[i]); frame->id;
		     frame++) {
			if (frame->wrappers <= callee_wrappers ||
			    !merge_wrapper(known->catalog,
					   &known->scratch.items[known->scratch.count - 1],
					   frame->id))
				array_push(&known->scratch, frame->id);
			callee_wrappers = frame->wrappers;
		}
	}
}

stack_id symbolize_stack(struct symbolized_stacks *known, const struct raw_stack *raw)
{
	stack_id id = (stack_id)(uintptr_t)map_get(&known->stacks, (uintptr_t)raw);
	if (id || !raw)
		return id;
	list_frames(known, raw);
	struct stack stack = {known->scratch.items, (uint32_t)known->scratch.count, raw->truncated};
	id = catalog_add_stack(known->catalog, stack);
	map_put(&known->stacks, (uintptr_t)raw, (void *)(uintptr_t)id);
	return id;
}
