#include "runtime/php/php.h"

#include "base/alloc.h"
#include "runtime/php/dispatch.h"
#include "runtime/php/reader.h"
#include "runtime/unsupported.h"

#include <stdio.h>

enum {
	/* Of stack: enough to reach execute_ex from most of its helpers, and from any code. */
	HELPER_BYTES = 2 << 10,
	SEARCH_BYTES = 64 << 10,
	MOST_STRANGERS = 4096,
};

struct php_process {
	struct php_engine engine;
	struct php_reader reader;

	/* The engine does not know its thread. In a program that embeds it, walks show which. */
	pid_t owner;	      /* or 0 */
	struct map strangers; /* by id: the threads that were taken for it, and were not */

	pid_t copied_tid, walked_tid;
	struct php_loop_view copied, walked;
};

static void *probe(struct image *image)
{
	struct php_engine found;
	return php_engine_probe(&found, image) ? xduplicate(&found, sizeof found) : NULL;
}

static enum attach_result refuse(const struct runtime *runtime, const struct php_engine *engine)
{
	char found[64] = "a version of PHP that sprof does not recognise", known[64];
	const char *build = engine->is_thread_safe ? "a thread-safe build of "
			    : engine->layout	   ? "an unusual build of "
						   : "";
	if (engine->major)
		snprintf(found, sizeof found, "%sPHP %d.%d", build, engine->major, engine->minor);
	snprintf(known, sizeof known, "%s%d.0 to %d.%d", *build ? "the usual builds of " : "",
		 PHP_MAJOR, PHP_MAJOR, php_newest_minor());
	return report_unsupported(runtime, "php_unsupported", found, known);
}

static enum attach_result attach(struct runtime *runtime, const void *probed)
{
	struct php_engine engine = php_engine_at(probed, runtime->bias);
	if (!engine.layout)
		return refuse(runtime, &engine);
	struct php_process *process = xcalloc(1, sizeof *process);
	process->engine = engine;
	process->reader = (struct php_reader){&process->engine, runtime->memory,
					      .diagnostics = runtime->diagnostics};
	process->owner = engine.is_embedded ? 0 : runtime->pid;
	runtime->state = process;
	return ATTACH_DONE;
}

static bool has_started(struct runtime *runtime)
{
	struct php_process *process = runtime->state;
	if (!php_engine_has_started(&process->engine, runtime->memory))
		return false;
	if (!php_engine_fits_layout(&process->engine, runtime->memory)) {
		refuse(runtime, &process->engine);
		return false;
	}
	process->reader.opcache = php_opcache_find(&process->engine, runtime->memory);
	return true;
}

static void detach(struct runtime *runtime)
{
	struct php_process *process = runtime->state;
	php_reader_deinit(&process->reader);
	map_deinit(&process->strangers);
	free(process);
}

static enum copy_result copy(struct runtime *runtime, pid_t tid, bool held)
{
	struct php_process *process = runtime->state;
	if (process->owner ? tid != process->owner
			   : map_get(&process->strangers, (uint64_t)tid) != NULL)
		return COPY_NO_FRAMES;
	process->copied_tid = tid;
	process->walked_tid = 0;
	process->copied = (struct php_loop_view){0};
	enum copy_result result = php_reader_copy(&process->reader, held);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, result == COPY_TORN);
	return result;
}

static size_t take_registers(struct runtime *runtime, const struct registers *registers,
			     const struct stack_copy *stack)
{
	struct php_process *process = runtime->state;
	if (!process->owner)
		return SEARCH_BYTES;
	if (!php_reader_lacks_line(&process->reader))
		return 0;
	if (php_is_in_loop(&process->engine, registers)) {
		php_loop_view_take(&process->copied, registers);
		return 0;
	}
	process->copied.opline =
		php_leaf_find_opline(process->reader.frames.items, &process->engine,
				     &process->reader.opcache, registers, stack);
	process->copied.is_found = process->copied.opline != 0;
	return process->copied.is_found ? 0 : HELPER_BYTES;
}

static void begin_walk(struct runtime *runtime, const struct walk_input *input)
{
	struct php_process *process = runtime->state;
	process->walked_tid = input->tid;
	process->walked = (struct php_loop_view){0};
}

static enum step step(struct runtime *runtime, struct walker *walker,
		      const struct walk_cursor *frame, struct registers *caller)
{
	struct php_process *process = runtime->state;
	enum step result = php_loop_step(&process->walked, &process->engine, walker, frame, caller);
	if (process->engine.is_embedded && !walker->is_trial &&
	    php_is_in_loop(&process->engine, &frame->registers))
		process->owner = process->walked_tid;
	return result;
}

static bool decode(struct runtime *runtime, struct frame_list *frames)
{
	struct php_process *process = runtime->state;
	if (process->copied_tid != process->owner) {
		if (process->strangers.count == MOST_STRANGERS)
			map_deinit(&process->strangers);
		map_put(&process->strangers, (uint64_t)process->copied_tid, process);
		return false;
	}
	bool was_walked = !process->copied.is_found && process->walked_tid == process->copied_tid;
	bool is_whole = php_reader_decode(&process->reader,
					  was_walked ? &process->walked : &process->copied, frames);
	diagnostics_count(runtime->diagnostics, STAT_RUNTIME_REJECTED, !is_whole);
	return is_whole;
}

const struct runtime_ops php_ops = {
	.language = "php",
	.symbol = "execute_ex",
	.probe = probe,
	.attach = attach,
	.has_started = has_started,
	.detach = detach,
	.copy = copy,
	.take_registers = take_registers,
	.decode = decode,
	.is_dispatch = php_is_dispatch,
	.is_evaluation_loop = php_is_evaluation_loop,
	.marks_entries = true,
	.begin_walk = begin_walk,
	.step = step,
};
