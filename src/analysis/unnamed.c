#include "analysis/unnamed.h"

#include "analysis/place.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

#include <string.h>

static bool is_in_c_library(const struct catalog *catalog, const struct frame *frame)
{
	static const char *const files[] = {"libc.so", "libc-", "libpthread", "ld-", "[vdso]"};
	const char *file = basename(catalog_string(catalog, frame->module));
	return starts_with_any(file, files, COUNT_OF(files));
}

/* The program's own frame goes first: its names are the ones that are missed. Or NULL. */
static const struct frame *unnamed_frame_of(const struct catalog *catalog, struct stack stack)
{
	const struct frame *leaf = catalog_frame(catalog, stack.frames[0]), *frame = leaf;
	for (uint32_t i = 1; i < stack.depth && is_in_c_library(catalog, frame); i++)
		frame = catalog_frame(catalog, stack.frames[i]);
	if (frame->unnamed && !is_in_c_library(catalog, frame))
		return frame;
	return leaf->unnamed ? leaf : NULL;
}

static int compare_modules(const void *left, const void *right)
{
	const struct unnamed_module *a = left, *b = right;
	return COMPARE(b->amount, a->amount) ?: strcmp(a->path, b->path);
}

struct unnamed_code find_unnamed_code(const struct profile *profile, bool only_on_cpu)
{
	const struct catalog *catalog = &profile->catalog;
	struct unnamed_code code = {0};
	AUTO(interner_deinit) struct interner seen = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		if (only_on_cpu && phase_of(&entry->activity) != PHASE_CPU)
			continue;
		cost_add(&code.total, entry->costs[profile->view.metric]);
		uint64_t amount = entry->costs[profile->view.metric].amount;
		const struct frame *frame = unnamed_frame_of(
			catalog,
			user_stack(catalog, catalog_stack(catalog, entry->activity.stack)));
		if (!frame || !amount)
			continue;
		const string_id key[] = {frame->module, frame->unnamed};
		uint32_t index = interner_add(&seen, key, sizeof key) - 1;
		if (index >= code.modules.count)
			array_push(&code.modules,
				   (struct unnamed_module){catalog_string(catalog, frame->module),
							   catalog_string(catalog, frame->unnamed),
							   0});
		code.modules.items[index].amount += amount;
		code.amount += amount;
	}
	array_sort(&code.modules, compare_modules);
	return code;
}

void unnamed_code_deinit(struct unnamed_code *code)
{
	array_deinit(&code->modules);
}
