#include "record/writer/file_digests.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "code/ownership.h"
#include "code/source_file.h"

void digested_files_deinit(struct digested_files *seen)
{
	array_deinit(&seen->stacks);
	array_deinit(&seen->frames);
	interner_deinit(&seen->paths);
}

/* A process that has ended has no root, and a program in a container is often built outside it. */
static void digest_file(struct run *run, int32_t pid, const struct frame *frame)
{
	const char *path = catalog_string(&run->catalog, frame->path);
	bool is_absolute = *path == '/';
	/* A script keeps the path that it was started with; a compiler's is from another folder. */
	if (!is_absolute && !catalog_language(&run->catalog, frame->language)->interpreted)
		return;
	AUTO_FREE char *seen_by_process =
		xasprintf("/proc/%d/%s%s", pid, is_absolute ? "root" : "cwd/", path);
	AUTO(source_file_deinit) struct source_file file = {0};
	/* By now the pid of a core may be another process's. */
	if ((!run->core.path && source_file_read(&file, seen_by_process) == SOURCE_READ) ||
	    (is_absolute && source_file_read(&file, path) == SOURCE_READ))
		run_add_file_digest(run, frame->path, file.digest);
}

void digest_files_of_stack(struct digested_files *seen, struct run *run, thread_id thread,
			   stack_id id)
{
	array_extend(&seen->stacks, (size_t)id + 1);
	if (!id || seen->stacks.items[id])
		return;
	seen->stacks.items[id] = true;
	array_extend(&seen->frames, (size_t)interner_count(&run->catalog.frames) + 1);
	struct stack stack = catalog_stack(&run->catalog, id);
	for (uint32_t i = 0; i < stack.depth; i++) {
		if (seen->frames.items[stack.frames[i]])
			continue;
		seen->frames.items[stack.frames[i]] = true;
		const struct frame *frame = catalog_frame(&run->catalog, stack.frames[i]);
		if (frame->line <= 0 ||
		    interner_find(&seen->paths, &frame->path, sizeof frame->path) ||
		    !frame_is_own(&run->catalog, frame))
			continue;
		interner_add(&seen->paths, &frame->path, sizeof frame->path);
		digest_file(run, run_thread(run, thread)->pid, frame);
	}
}
