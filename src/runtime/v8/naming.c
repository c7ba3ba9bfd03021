#include "runtime/v8/naming.h"

#include "runtime/v8/code.h"

#define LANGUAGE "javascript"
#define BUILT_IN "<built-in>"

struct v8_namer {
	struct v8_reader *reader;
	const struct v8_frame *frame; /* the one being named */
	struct frame_list *list;
	struct v8_naming counts;
};

static void add(struct v8_namer *namer, struct stack_frame frame, uint64_t *memo)
{
	frame.anchor = namer->frame->sp;
	frame.memo = memo;
	*array_append(&namer->list->frames) = frame;
}

static void add_unknown(struct v8_namer *namer)
{
	namer->counts.frames_lost++;
	add(namer, stack_frame_marker("[unknown frame]", 0), NULL);
}

static void add_built_in(struct v8_namer *namer, const char *name, uint64_t *memo)
{
	if (*name)
		add(namer, stack_frame_at_line(LANGUAGE, name, BUILT_IN, 0), memo);
}

static void add_place(struct v8_namer *namer, struct v8_place *place)
{
	const struct v8_function *function = place->function;
	if (!function->script) {
		add_built_in(namer, function->name, &place->memo);
		return;
	}
	namer->counts.scripted++;
	namer->counts.lines_lost += place->line == 0;
	add(namer,
	    stack_frame_at_line(LANGUAGE, function->name, function->script->path, place->line),
	    &place->memo);
}

static void add_optimized(struct v8_namer *namer, struct v8_site *site)
{
	for (size_t i = 0; i < site->place_count; i++)
		add_place(namer, &site->places[i]);
	if (site->place_count > 0)
		return;
	add_unknown(namer);
	if (site->code->function)
		add_place(namer, &site->code->function->nowhere);
}

static struct v8_site *site_at(struct v8_namer *namer, struct v8_code_address code)
{
	return code.address ? v8_site_at(namer->reader, code, namer->frame->closure) : NULL;
}

/* Whether the slots of the frame are those that this code would have filled. */
static bool has_built_frame(struct v8_namer *namer, struct v8_code *code)
{
	struct v8_reader *reader = namer->reader;
	const struct v8_frame *frame = namer->frame;
	if (frame->type != 0)
		return false;
	if (code->tier == V8_BASELINE) {
		struct v8_object data = v8_object_at(&reader->heap, code->header.data + 1);
		uint64_t own = v8_bytecode_in(reader, data).address;
		return own && own == v8_object_at(&reader->heap, frame->bytecode).address;
	}
	bool agrees =
		v8_is_same_function(code->function, v8_function_of_closure(reader, frame->closure));
	code->has_run |= agrees;
	return agrees;
}

/* Where the frame's own code has called code that has no frame; or NULL. */
static struct v8_site *find_call(struct v8_namer *namer)
{
	const struct v8_frame *frame = namer->frame;
	if (frame->return_count == 0)
		return NULL;
	struct v8_function *closure = v8_function_of_closure(namer->reader, frame->closure);
	if (closure && !closure->script)
		return NULL;
	for (size_t i = 0; i < frame->return_count; i++) {
		struct v8_site *site = site_at(namer, frame->returns[i]);
		if (site && has_built_frame(namer, site->code))
			return site;
	}
	/* The closure may be gone. */
	if (!frame->has_likely_return ||
	    (closure && v8_function_runs(namer->reader, closure, frame->bytecode)))
		return NULL;
	struct v8_site *site = site_at(namer, frame->returns[0]);
	return site && site->code->has_run ? site : NULL;
}

/* `baseline` is NULL in the interpreter and in built-in code. */
static void name_by_slots(struct v8_namer *namer, const struct v8_site *baseline, bool is_in_doubt)
{
	struct v8_reader *reader = namer->reader;
	const struct v8_frame *frame = namer->frame;
	struct v8_function *closure = v8_function_of_closure(reader, frame->closure);
	if (closure && !closure->script && !baseline) {
		add_place(namer, &closure->nowhere);
		return;
	}
	/* An innermost frame may be an optimized one, which has anything in the bytecode's slot. */
	bool has_bytecode = baseline || !frame->is_innermost;
	struct v8_function *function =
		closure && v8_function_runs(reader, closure, frame->bytecode) ? closure : NULL;
	if (!function && (has_bytecode || !closure))
		function = v8_function_of_bytecode(reader, frame->bytecode);
	int offset = baseline ? baseline->bytecode_offset : frame->bytecode_offset;
	if (function && (baseline || offset >= 0))
		add_place(namer, v8_place_in_bytecode(reader, function, frame->bytecode, offset));
	else if (function)
		add_place(namer, frame->is_innermost ? &function->entry : &function->nowhere);
	else if (closure && !has_bytecode && !is_in_doubt)
		add_place(namer, frame->bytecode ? &closure->nowhere : &closure->entry);
	else
		add_unknown(namer);
}

/* Code that was there for an earlier stack, and still is, needs no other witness. */
static void name_by_code(struct v8_namer *namer, struct v8_site *site)
{
	if (site->code->has_run || has_built_frame(namer, site->code))
		add_optimized(namer, site);
	else
		add_unknown(namer);
}

static void name_function_frame(struct v8_namer *namer, struct v8_site *site, bool is_in_doubt)
{
	site = site ?: find_call(namer);
	if (site && site->code->tier == V8_OPTIMIZED)
		name_by_code(namer, site);
	else
		name_by_slots(namer, site, is_in_doubt);
}

static void name_typed_frame(struct v8_namer *namer)
{
	const struct v8_frame *frame = namer->frame;
	struct v8_function *function = v8_function_of_closure(namer->reader, frame->closure);
	if (function && !function->script)
		add_place(namer, &function->nowhere);
	else if (frame->type == namer->reader->layout->frame_type.wasm)
		add_built_in(namer, "<wasm>", NULL);
}

/* WebAssembly's code is not in the heap. */
static bool is_wasm(const struct v8_layout *layout, const struct v8_frame *frame)
{
	return frame->type > 0 && (frame->type == layout->frame_type.wasm ||
				   frame->type == layout->frame_type.js_to_wasm);
}

static void name_frame(struct v8_namer *namer)
{
	const struct v8_frame *frame = namer->frame;
	struct v8_site *site =
		is_wasm(namer->reader->layout, frame) ? NULL : site_at(namer, frame->code);
	enum v8_tier tier = site ? site->code->tier : V8_STUB;
	if (tier == V8_REGEXP) {
		add_built_in(namer, "<regexp>", NULL);
		return;
	}
	/* An unfinished frame has no closure yet, and at an edge it is the caller's. */
	if (tier == V8_OPTIMIZED && (site->is_at_edge || frame->type < 0))
		add_optimized(namer, site);
	bool is_frameless = tier == V8_BASELINE
				    ? frame->is_interrupted && !has_built_frame(namer, site->code)
				    : site && site->is_at_edge;
	if (frame->type == 0)
		name_function_frame(namer, is_frameless || tier == V8_STUB ? NULL : site,
				    is_frameless);
	else
		name_typed_frame(namer);
}

static bool needs_closure(struct v8_reader *reader, const struct v8_frame *frame)
{
	const struct v8_site *site = v8_want_site(reader, frame->code.address);
	return frame->closure && !(site && site->code->has_run && !site->is_at_edge);
}

/* Three reads then fetch all that the usual stack needs. */
static void prefetch(struct v8_reader *reader, const struct v8_walk *walk)
{
	array_for_each (frame, &walk->frames) {
		if (needs_closure(reader, frame))
			v8_heap_want(&reader->heap, frame->closure);
		if (frame->return_count > 0)
			v8_want_site(reader, frame->returns[0].address);
	}
	v8_heap_fetch(&reader->heap);
	array_for_each (frame, &walk->frames)
		if (needs_closure(reader, frame))
			v8_want_shared(reader, frame->closure);
	v8_heap_fetch(&reader->heap);
	array_for_each (frame, &walk->frames)
		if (needs_closure(reader, frame))
			v8_want_shared_parts(reader, frame->closure);
	v8_heap_fetch(&reader->heap);
}

struct v8_naming v8_name_frames(struct v8_reader *reader, const struct v8_walk *walk,
				struct frame_list *list)
{
	struct v8_namer namer = {.reader = reader, .list = list};
	v8_reader_refresh(reader);
	prefetch(reader, walk);
	array_for_each (frame, &walk->frames) {
		namer.frame = frame;
		name_frame(&namer);
	}
	return namer.counts;
}
