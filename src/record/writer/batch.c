#include "record/writer/batch.h"

#include "base/alloc.h"

struct batch *batch_create(void)
{
	struct batch *batch = xcalloc(1, sizeof *batch);
	batch->counts = batch->holders = batch->tasks = TABLE_OF(uint64_t);
	return batch;
}

void batch_destroy(struct batch *batch)
{
	array_deinit(&batch->new_frames);
	notice_list_deinit(&batch->notices);
	array_for_each (thread, &batch->threads)
		free(thread->name);
	array_deinit(&batch->threads);
	array_for_each (process, &batch->processes)
		run_process_deinit(process);
	array_deinit(&batch->processes);
	table_deinit(&batch->counts);
	array_deinit(&batch->timed);
	array_deinit(&batch->levels);
	array_deinit(&batch->growth);
	array_deinit(&batch->pages);
	array_deinit(&batch->heap);
	table_deinit(&batch->holders);
	table_deinit(&batch->tasks);
	array_deinit(&batch->loop_blocks);
	array_deinit(&batch->locks);
	array_deinit(&batch->gil_holders);
	array_for_each (task, &batch->task_list)
		free(task->name);
	array_deinit(&batch->task_list);
	stack_garbage_deinit(&batch->garbage);
	free(batch);
}

uint64_t batch_work(const struct batch *batch)
{
	uint64_t items = table_count(&batch->counts) + batch->timed.count + batch->levels.count +
			 batch->growth.count + batch->pages.count + batch->heap.count +
			 batch->threads.count + batch->processes.count +
			 table_count(&batch->holders) + table_count(&batch->tasks);
	return items * WORK_OF_AN_ITEM + batch->frames_in_new_stacks * WORK_OF_A_FRAME;
}
