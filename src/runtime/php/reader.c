#include "runtime/php/reader.h"

#include "base/macros.h"
#include "base/text.h"

/* Two call chains that alternate quickly can pass one read by chance, so there are several. */
enum { CONFIRMING_READS = 4 };

void php_reader_deinit(struct php_reader *reader)
{
	php_functions_deinit(&reader->functions);
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->copy_prefetch);
	array_deinit(&reader->decode_prefetch);
	array_deinit(&reader->chain.links);
	array_deinit(&reader->later_chain.links);
	array_deinit(&reader->frames);
}

static const struct php_function *read_function(struct php_reader *reader, uint64_t address)
{
	return php_function_read(&reader->functions, reader->engine->layout,
				 &reader->snapshot.memory, address);
}

/* Whether it can be read after the hold. The next request may put another at its address. */
static bool lasts(const struct php_reader *reader, const struct php_function *function)
{
	return function && (function->kind == PHP_BUILT_IN ||
			    (function->kind == PHP_NAMED && reader->request_time > 0));
}

static void find_function(struct php_reader *reader, struct php_frame *frame)
{
	struct map *lasting = &reader->functions.lasting;
	frame->function = map_get(lasting, frame->link.function);
	frame->is_deferred = lasts(reader, frame->function);
	if (frame->is_deferred)
		return;
	frame->function = read_function(reader, frame->link.function);
	if (lasts(reader, frame->function))
		map_put(lasting, frame->link.function, (void *)frame->function);
}

static void read_op(struct php_reader *reader, struct php_frame *frame, uint64_t opline)
{
	if (!frame->function || !php_function_has(frame->function, opline) ||
	    !memory_read(&reader->snapshot.memory, opline, &frame->op, sizeof frame->op))
		frame->op = (struct zend_op){0};
}

/* Older versions have already moved a waiting generator past its `yield from`. */
static void read_saved_op(struct php_reader *reader, struct php_frame *frame)
{
	read_op(reader, frame, frame->link.opline);
	if (frame->link.is_delegating && frame->op.opcode != ZEND_YIELD_FROM)
		read_op(reader, frame, frame->link.opline - sizeof frame->op);
}

/* A fiber has a native stack of its own, whose outermost loop also stands for its resumers. */
static void join_to_fiber(struct php_reader *reader)
{
	if (reader->frames.count > 0)
		reader->frames.items[reader->frames.count - 1].link.is_entry = false;
}

/* Returns false if a frame has no function. */
static bool copy_frames(struct php_reader *reader)
{
	bool is_whole = true, is_below_fiber = false;
	struct php_frame frame = {0};
	array_for_each (link, &reader->chain.links) {
		bool recurses = link->function == frame.link.function;
		frame.link = *link;
		if (!recurses)
			find_function(reader, &frame);
		enum php_function_kind kind = frame.function ? frame.function->kind : PHP_NAMED;
		if (kind == PHP_FIBER_BOTTOM)
			join_to_fiber(reader);
		is_below_fiber |= kind == PHP_FIBER_BOTTOM;
		/* An included file's frame outlives its code for a moment. */
		bool has_ended = !frame.function && link->is_script && reader->frames.count == 0 &&
				 reader->chain.links.count > 1;
		diagnostics_count(reader->diagnostics, STAT_RUNTIME_FRAMES_LOST, has_ended);
		reader->is_at_saved_opline |=
			reader->frames.count == 0 && (has_ended || kind == PHP_TRAMPOLINE);
		if (kind == PHP_FIBER_BOTTOM || kind == PHP_TRAMPOLINE || has_ended)
			continue;
		frame.link.is_entry &=
			!is_below_fiber && kind != PHP_BUILT_IN && kind != PHP_BUILT_IN_COPY;
		if (!frame.is_deferred)
			read_saved_op(reader, &frame);
		is_whole &= frame.function != NULL;
		array_push(&reader->frames, frame);
	}
	return is_whole;
}

/* With a destructor on the stack, nothing tells whether the collector is its caller or callee. */
static bool is_collecting(const struct php_reader *reader)
{
	struct zend_gc_flags flags;
	if (!reader->engine->gc_flags ||
	    !memory_read(&reader->snapshot.memory, reader->engine->gc_flags, &flags,
			 sizeof flags) ||
	    !flags.is_active || flags.is_protected)
		return false;
	array_for_each (frame, &reader->frames)
		if (frame->function && ends_with(frame->function->name, "::__destruct"))
			return false;
	return true;
}

static bool is_set(const struct php_reader *reader, uint64_t address)
{
	uint8_t flag;
	return address && memory_read(&reader->snapshot.memory, address, &flag, sizeof flag) &&
	       flag;
}

static void mark_engine_work(struct php_reader *reader)
{
	if (is_collecting(reader))
		reader->leaf_marker = "<GC>";
	else if (is_set(reader, reader->engine->compiler + PHP_COMPILER_IS_COMPILING_AT))
		reader->leaf_marker = "<compiler>";
	/* Those two can run the program's code, so the interpreter saves its opline for them. */
	reader->is_at_saved_opline |= reader->leaf_marker != NULL;
	if (is_set(reader, reader->opcache.lock))
		reader->leaf_marker = "<compiler>";
}

static void read_chain(struct php_reader *reader, struct php_chain *chain)
{
	snapshot_take(&reader->snapshot, &reader->copy_prefetch, reader->live);
	php_chain_read(chain, reader->engine, &reader->snapshot.memory);
}

/* For a running thread. Returns whether its leaf has stayed. */
static bool confirm_chain(struct php_reader *reader)
{
	bool has_leaf = true;
	for (int i = 0; i < CONFIRMING_READS; i++) {
		read_chain(reader, &reader->later_chain);
		has_leaf &= php_chain_confirm(&reader->chain, &reader->later_chain);
	}
	return has_leaf;
}

enum copy_result php_reader_copy(struct php_reader *reader, bool held)
{
	php_functions_trim(&reader->functions);
	reader->frames.count = 0;
	reader->leaf_marker = NULL;
	reader->is_at_saved_opline = false;
	read_chain(reader, &reader->chain);
	if (reader->chain.links.count == 0 && !reader->chain.is_broken)
		return COPY_NO_FRAMES;
	reader->request_time = php_engine_request_time(reader->engine, &reader->snapshot.memory);
	bool has_leaf = held || confirm_chain(reader);
	bool is_whole = copy_frames(reader) && !reader->chain.is_broken;
	if (!held && (!is_whole || reader->frames.count == 0))
		return COPY_TORN;
	if (has_leaf)
		mark_engine_work(reader);
	else
		reader->leaf_marker = "[short calls]";
	return reader->frames.count > 0 || !is_whole ? COPY_TAKEN : COPY_NO_FRAMES;
}

bool php_reader_lacks_line(const struct php_reader *reader)
{
	const struct php_function *leaf =
		reader->frames.count > 0 ? reader->frames.items[0].function : NULL;
	return leaf && leaf->opline_count > 0 && !reader->is_at_saved_opline;
}

static void place_leaf(struct php_reader *reader, const struct php_loop_view *view)
{
	struct php_frame *leaf = &reader->frames.items[0];
	if (php_function_has(leaf->function, view->opline)) {
		read_op(reader, leaf, view->opline);
		/* The thread has gone on, and may have freed the code. */
		if (!leaf->is_deferred &&
		    read_function(reader, leaf->link.function) != leaf->function)
			leaf->op = (struct zend_op){0};
	} else if (reader->leaf_marker || !php_leaf_is_at_saved_op(leaf, view)) {
		/* The JIT compiler is called with no opline saved. */
		leaf->op = (struct zend_op){0};
	}
}

/* Returns false if an address has come to serve something else. */
static bool read_deferred(struct php_reader *reader)
{
	bool is_whole = true;
	const struct php_frame *previous = NULL;
	array_for_each (frame, &reader->frames) {
		uint64_t address = frame->link.function;
		if (!frame->is_deferred)
			continue;
		bool recurses = previous && previous->link.function == address;
		frame->function = recurses ? previous->function : read_function(reader, address);
		previous = frame;
		read_saved_op(reader, frame);
		if (lasts(reader, frame->function)) {
			map_put(&reader->functions.lasting, address, (void *)frame->function);
		} else {
			map_remove(&reader->functions.lasting, address);
			is_whole = false;
		}
	}
	return is_whole;
}

/*
 * It must be asked last, for it vouches only for what has been read before. A request keeps its
 * time for a moment after its last frame, when another worker may already be refilling opcache.
 */
static bool is_same_request(const struct php_reader *reader)
{
	const struct php_engine *engine = reader->engine;
	return reader->request_time == 0 ||
	       (read_word(reader->live, engine->executor + engine->layout->current_frame_at) &&
		reader->request_time == php_engine_request_time(engine, reader->live));
}

static void add_function(struct php_reader *reader, const struct php_function *function, int line,
			 struct frame_list *frames)
{
	diagnostics_count(reader->diagnostics, STAT_RUNTIME_FRAMES_LOST, !function);
	if (!function) {
		array_push(&frames->frames, stack_frame_marker("[unknown frame]", 0));
		return;
	}
	diagnostics_count(reader->diagnostics, STAT_RUNTIME_LINES_LOST,
			  function->opline_count > 0 && line == 0);
	struct stack_frame *frame = array_append(&frames->frames);
	*frame = stack_frame_at_line("php", function->name, php_function_path(function), line);
	frame->memo = php_function_memo(&reader->functions, function, line);
}

/* From 8.4, common built-in functions are instructions of their own, and get no frame. */
static void add_frameless_callee(struct php_reader *reader, const struct zend_op *op,
				 struct frame_list *frames)
{
	const struct memory *memory = &reader->snapshot.memory;
	if (!php_is_frameless_call(op))
		return;
	uint64_t table = read_word(memory, reader->engine->frameless_functions);
	uint64_t address = read_word(memory, table + op->extended_value * sizeof(uint64_t));
	add_function(reader, read_function(reader, address), 0, frames);
}

bool php_reader_decode(struct php_reader *reader, const struct php_loop_view *view,
		       struct frame_list *frames)
{
	snapshot_take(&reader->snapshot, &reader->decode_prefetch, reader->live);
	if (!read_deferred(reader))
		return false;
	if (php_reader_lacks_line(reader))
		place_leaf(reader, view);
	if (!is_same_request(reader))
		return false;

	if (reader->leaf_marker)
		array_push(&frames->frames, stack_frame_marker(reader->leaf_marker, 0));
	array_for_each (frame, &reader->frames) {
		add_frameless_callee(reader, &frame->op, frames);
		add_function(reader, frame->function, MAX(frame->op.line, 0), frames);
		frames->frames.items[frames->frames.count - 1].is_entry = frame->link.is_entry;
	}
	if (reader->chain.is_broken)
		add_function(reader, NULL, 0, frames);
	frames->truncated = reader->chain.is_broken || reader->chain.is_too_long;
	return true;
}
