#include "record/batch.h"

#include "base/alloc.h"

static void definitions_destroy(struct definitions *definitions)
{
	if (!definitions)
		return;
	array_for_each (key, &definitions->sites.keys) {
		struct image *image = *(struct image *const *)key->bytes;
		if (image)
			image_release(image);
	}
	interner_deinit(&definitions->sites);
	interner_deinit(&definitions->traces);
	interner_deinit(&definitions->words);
	interner_deinit(&definitions->threads);
	free(definitions);
}

struct batch *batch_create(void)
{
	struct batch *batch = xcalloc(1, sizeof *batch);
	batch->counts = TABLE_OF(uint64_t);
	return batch;
}

void batch_destroy(struct batch *batch)
{
	array_deinit(&batch->sites);
	array_deinit(&batch->traces);
	array_deinit(&batch->words);
	array_for_each (thread, &batch->threads)
		free(thread->name);
	array_deinit(&batch->threads);
	array_for_each (process, &batch->processes)
		word_list_deinit(&process->command);
	array_deinit(&batch->processes);
	notice_list_deinit(&batch->notices);
	table_deinit(&batch->counts);
	window_deinit(&batch->window);
	definitions_destroy(batch->retired);
	free(batch);
}
