#include "top/slice.h"

#include "analysis/view_copier.h"
#include "base/alloc.h"
#include "base/cleanup.h"

struct slice *slice_create(void)
{
	struct slice *slice = xcalloc(1, sizeof *slice);
	run_init(&slice->run);
	slice->amounts = TABLE_OF(uint64_t);
	slice->titles = TABLE_OF(string_id);
	return slice;
}

void slice_destroy(struct slice *slice)
{
	if (!slice)
		return;
	run_deinit(&slice->run);
	table_deinit(&slice->amounts);
	table_deinit(&slice->titles);
	free(slice);
}

void slice_add(struct slice *slice, const struct run *run, const struct table *amounts,
	       const struct view *view)
{
	AUTO(view_copier_deinit)
	struct view_copier copier = {view, run, &slice->run.catalog, .detail = COPY_BRIEF};
	view_copier_find_processes(&copier);
	for (uint32_t row = 1; row <= table_count(amounts); row++) {
		uint64_t amount = *amount_at(amounts, row);
		struct slice_key slice_key = *slice_key_at(amounts, row);
		if (!amount || !view_copier_has_thread(&copier, slice_key.thread) ||
		    !view_copier_has_stack(&copier, slice_key.stack))
			continue;
		const struct run_thread *thread = run_thread(run, slice_key.thread);
		slice_key.stack = view_copy_stack(&copier, slice_key.thread, slice_key.stack);
		slice_key.waits_on = view_copy_string(&copier, slice_key.waits_on);
		slice_key.syscall = view_copy_string(&copier, slice_key.syscall);
		slice_key.thread =
			run_add_thread(&slice->run, thread->pid, thread->tid, thread->name);
		*(uint64_t *)table_at(&slice->amounts, &slice_key, sizeof slice_key) += amount;
	}
}

void slice_set_title(struct slice *slice, int32_t pid, const char *title)
{
	*(string_id *)table_at(&slice->titles, &pid, sizeof pid) =
		catalog_add_string(&slice->run.catalog, title);
}

const char *slice_title(const struct slice *slice, int32_t pid)
{
	const string_id *title = table_find(&slice->titles, &pid, sizeof pid);
	return catalog_string(&slice->run.catalog, title ? *title : 0);
}

void slice_merge(struct slice *slice, const struct slice *later)
{
	slice_add(slice, &later->run, &later->amounts, &VIEW_OF_EVERYTHING);
	for (uint32_t row = 1; row <= table_count(&later->titles); row++) {
		int32_t pid = *(const int32_t *)table_key(&later->titles, row);
		slice_set_title(slice, pid, slice_title(later, pid));
	}
	slice->duration_usec += later->duration_usec;
	for (int kind = 0; kind < STAT_COUNT; kind++)
		slice->run.stats.totals[kind] += later->run.stats.totals[kind];
}
