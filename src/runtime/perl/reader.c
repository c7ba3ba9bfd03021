#include "runtime/perl/reader.h"

void perl_reader_init(struct perl_reader *reader, const struct runtime *runtime,
		      const struct perl_build *build)
{
	*reader = (struct perl_reader){
		.runtime = runtime,
		.build = build,
		.threads.leader = runtime->inner_id(runtime->pid),
		.codes.memos = TABLE_OF(uint64_t),
	};
}

void perl_reader_deinit(struct perl_reader *reader)
{
	perl_threads_deinit(&reader->threads);
	perl_code_cache_deinit(&reader->codes);
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->calls.list);
	array_deinit(&reader->later_calls.list);
	array_deinit(&reader->frames);
	array_deinit(&reader->memo_rows);
}

static struct perl_memory take_snapshot(struct perl_reader *reader, prefetch_list *prefetch)
{
	snapshot_take(&reader->snapshot, prefetch, reader->runtime->memory);
	return (struct perl_memory){&reader->snapshot.memory, reader->build};
}

static struct perl_code *find_statement(struct perl_reader *reader, struct perl_memory target,
					const struct perl_frame *frame, uint64_t cop)
{
	/* A file's own code is freed as soon as it has run. */
	bool stays = frame->sub ? !frame->sub->is_begin : frame->call.kind == PERL_CALL_PROGRAM;
	return perl_code_find_statement(&reader->codes, target, cop, stays);
}

static bool differ(const struct perl_code *one, const struct perl_code *other)
{
	return one && other && one->slab && other->slab && one->slab != other->slab;
}

static struct perl_frame find_code(struct perl_reader *reader, struct perl_memory target,
				   const struct perl_call *call)
{
	struct perl_frame frame = {.call = *call};
	if (call->sub)
		frame.sub = perl_code_find_sub(&reader->codes, target, call->sub);
	frame.statement = find_statement(reader, target, &frame, call->cop);
	if (!call->other_cop ||
	    (frame.sub && frame.statement && !differ(frame.sub, frame.statement)))
		return frame;
	/* It may be stale, and so says nothing of how long code stays. */
	struct perl_code *other =
		perl_code_find_statement(&reader->codes, target, call->other_cop, false);
	bool may_be_own = other && (frame.sub ? !differ(frame.sub, other) : !other->is_in_sub);
	if (may_be_own && (!frame.statement || differ(frame.statement, other))) {
		frame.statement = other;
		frame.call.cop = call->other_cop;
		frame.call.op = 0;
	}
	return frame;
}

/* Until its first statement, and between the calls of a sort, a callee has its caller's. */
static bool is_not_running(const struct perl_frame *frame, const struct perl_call *caller)
{
	if (frame->call.cop != caller->cop)
		return !frame->call.cop;
	if (frame->call.kind == PERL_CALL_FILE)
		return !frame->is_compiling;
	return !frame->sub || !frame->statement || !frame->sub->slab ||
	       frame->sub->slab != frame->statement->slab;
}

/*
 * The compiler has one cop, which holds the line of the innermost file that it is in. A BEGIN
 * block knows where an outer one stands.
 */
static void place_compiled_lines(struct perl_reader *reader)
{
	bool is_innermost = true;
	array_for_each (frame, &reader->frames) {
		const struct perl_frame *callee = frame > reader->frames.items ? frame - 1 : NULL;
		if (callee && callee->sub && callee->sub->is_begin && !frame->sub) {
			frame->statement = callee->statement;
			frame->call.op = 0;
		} else if (frame->is_compiling && !is_innermost) {
			frame->statement = NULL;
		}
		is_innermost &= frame->call.kind != PERL_CALL_FILE;
	}
}

/* The program has no loop while it is compiled, and is over when END blocks run. */
static void place_program(struct perl_reader *reader)
{
	struct perl_frame *program = &reader->frames.items[reader->frames.count - 1];
	struct perl_frame *callee = reader->frames.count > 1 ? program - 1 : NULL;
	if (program->call.kind != PERL_CALL_PROGRAM)
		return;
	if (callee && callee->sub && callee->sub->is_begin)
		callee->call.is_entry = false;
	else if (program->is_compiling && (callee || reader->runtime->mixed ||
					   !program->statement || !program->statement->line))
		reader->frames.count--;
}

/*
 * In a running thread, each context is of another moment. A caller whose statement is not its own
 * has been joined to another's callees, so those are dropped.
 */
static void add_frame(struct perl_reader *reader, struct perl_frame frame, bool held)
{
	if (frame.sub && frame.statement && frame.sub->slab == frame.statement->slab)
		frame.statement->is_in_sub = frame.sub->slab && !frame.sub->is_begin;
	bool is_top_level = frame.call.kind != PERL_CALL_SUB;
	if (differ(frame.sub, frame.statement) ||
	    (is_top_level && frame.statement && frame.statement->is_in_sub)) {
		frame.statement = NULL;
		if (!held) {
			reader->frames.count = 0;
			reader->calls.lost_leaves = true;
		}
	}
	array_push(&reader->frames, frame);
}

/* For a running thread. Returns false if nothing has lasted. */
static bool confirm_calls(struct perl_reader *reader, const struct perl_interpreter *interpreter,
			  bool is_first)
{
	struct perl_memory target = take_snapshot(reader, &reader->thread->copy_prefetch);
	if (!perl_calls_walk(&reader->later_calls, target, interpreter, is_first, false))
		return false;
	perl_calls_confirm(&reader->calls, &reader->later_calls);
	return reader->calls.list.count > 0 || !reader->calls.lost_leaves;
}

static enum copy_result copy_once(struct perl_reader *reader, bool held)
{
	struct perl_memory live = {reader->runtime->memory, reader->build};
	struct perl_memory target = take_snapshot(reader, &reader->thread->copy_prefetch);
	struct perl_interpreter interpreter;
	if (!perl_threads_find_interpreter(&reader->threads, reader->thread, target, live,
					   &interpreter) ||
	    !perl_variable(target, &interpreter, PERL_DEFSTASH))
		return COPY_NO_FRAMES;
	bool is_first = interpreter.address == reader->threads.first.address;
	if (!perl_calls_walk(&reader->calls, target, &interpreter, is_first, held) ||
	    (!held && !confirm_calls(reader, &interpreter, is_first)))
		return COPY_TORN;

	perl_code_begin_read(&reader->codes, held ? NULL : live.memory);
	reader->frames.count = 0;
	array_for_each (call, &reader->calls.list) {
		struct perl_frame frame = find_code(reader, target, call);
		if (!held && (!frame.statement || (call->sub && !frame.sub)))
			return COPY_TORN; /* it has been freed meanwhile */
		bool is_outermost = call == &reader->calls.list.items[reader->calls.list.count - 1];
		frame.is_compiling = perl_is_compiling(target, &interpreter, frame.call.cop);
		if (reader->frames.count > 0 || is_outermost || !is_not_running(&frame, call + 1))
			add_frame(reader, frame, held);
	}
	if (reader->frames.count > 0)
		place_program(reader);
	place_compiled_lines(reader);
	return reader->frames.count > 0 ? COPY_TAKEN : COPY_NO_FRAMES;
}

/* A second attempt prefetches more, so it often succeeds. */
enum copy_result perl_reader_copy(struct perl_reader *reader, pid_t tid, bool held)
{
	enum { RUNNING_ATTEMPTS = 4 };
	reader->thread = perl_threads_get(&reader->threads, reader->runtime, tid);
	enum copy_result result = copy_once(reader, held);
	for (int i = 1; !held && result == COPY_TORN && i < RUNNING_ATTEMPTS; i++)
		result = copy_once(reader, held);
	return result;
}

static uint32_t line_of(struct perl_reader *reader, const struct perl_frame *frame)
{
	struct perl_code *statement = frame->statement;
	perl_code_read_lines(&reader->codes, statement, reader->runtime->memory, reader->build);
	return (frame->call.is_caller ? perl_line_of_call : perl_line_of_op)(&statement->lines,
									     frame->call.op)
		       ?: statement->line;
}

static struct stack_frame decode_frame(struct perl_reader *reader, const struct perl_frame *frame)
{
	struct diagnostics *diagnostics = reader->runtime->diagnostics;
	if (frame->call.kind == PERL_CALL_SUB && !frame->sub) {
		diagnostics_count(diagnostics, STAT_RUNTIME_FRAMES_LOST, 1);
		return stack_frame_marker("[unknown frame]", 0);
	}
	const char *name = frame->sub ? frame->sub->name : "<main>";
	if (frame->statement)
		return stack_frame_at_line("perl", name, frame->statement->path,
					   (int)line_of(reader, frame));
	diagnostics_count(diagnostics, STAT_RUNTIME_LINES_LOST, 1);
	return stack_frame_at_line("perl", name, frame->sub ? frame->sub->path : "<unknown>", 0);
}

/* Names are interned, so their addresses stand for them. A new row moves the others. */
static void set_memos(struct perl_reader *reader, struct frame_list *frames)
{
	struct table *memos = &reader->codes.memos;
	reader->memo_rows.count = 0;
	array_for_each (frame, &frames->frames) {
		uint64_t key[] = {(uintptr_t)frame->function, (uintptr_t)frame->path,
				  (uint64_t)frame->line};
		array_push(&reader->memo_rows, table_add(memos, key, sizeof key));
	}
	for (size_t i = 0; i < frames->frames.count; i++)
		frames->frames.items[i].memo = table_value(memos, reader->memo_rows.items[i]);
}

bool perl_reader_decode(struct perl_reader *reader, struct frame_list *frames)
{
	if (reader->codes.unchecked.count > 0 &&
	    !perl_code_check(&reader->codes,
			     take_snapshot(reader, &reader->thread->check_prefetch)))
		return false;
	frames->truncated = reader->calls.truncated;
	if (reader->calls.lost_leaves)
		array_push(&frames->frames, stack_frame_marker("[short calls]", 0));
	else if (reader->frames.items[0].is_compiling && !reader->frames.items[0].sub)
		array_push(&frames->frames, stack_frame_marker("<compiler>", 0));
	array_for_each (frame, &reader->frames) {
		struct stack_frame decoded = decode_frame(reader, frame);
		/* The merge needs a frame for each loop, so the sub is shown again in its block. */
		decoded.is_entry = true;
		if (frame->call.has_block_loop && reader->runtime->mixed &&
		    frame > reader->frames.items)
			array_push(&frames->frames, decoded);
		decoded.is_entry = frame->call.is_entry;
		array_push(&frames->frames, decoded);
	}
	set_memos(reader, frames);
	return true;
}
