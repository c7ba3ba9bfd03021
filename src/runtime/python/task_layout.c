#include "runtime/python/task_layout.h"

#include "base/macros.h"

/* clang-format off */
static const struct task_layout layouts[] = {
	{
		.minor = 10, .tuple_items = 8, .variable_names = 64,
		.states = {.created = -2, .executing = 0},
		.frame = {.locals = 352, .stack = 64, .stack_depth = 80},
		.code = {.bytecode = 48, .yield_from = 72},
		.thread = {.dict = 152, .context = 240, .context_version = 248},
		.gc = {.state = 616, .generations = 24, .permanent = 104},
	},
	{
		.minor = 11, .tuple_items = 8, .variable_names = 80,
		.generator = {.state = 59, .frame = 64},
		.states = {.created = -2, .executing = 0},
		.thread = {.dict = 128, .context = 224, .context_version = 232},
		.gc = {.state = 648, .generations = 24, .permanent = 104},
	},
	{
		.minor = 12, .tuple_items = 8, .variable_names = 80,
		.generator = {.state = 51, .frame = 56},
		.states = {.created = -2, .executing = 0},
		.thread = {.dict = 112, .context = 208, .context_version = 216},
		.gc = {.state = 112, .generations = 24, .permanent = 104},
	},
	{
		.minor = 13, .tuple_items = 8, .variable_names = 80,
		.generator = {.state = 51, .frame = 56},
		.states = {.created = -3, .awaiting = -1, .executing = 0},
		.thread = {.context = 208, .context_version = 216, .published_size = 152},
		.gc = {.published_state = 80, .generations = 24, .permanent = 104},
	},
	{
		.minor = 14, .tuple_items = 16, .variable_names = 80,
		.generator = {.state = 51, .frame = 56},
		.states = {.created = -3, .awaiting = -1, .executing = 0},
		.frame = {.stack_pointer = 64},
		.thread = {.context = 208, .context_version = 216},
		.gc = {.published_state = 88, .generations = 24, .permanent = 96},
	},
	{
		.minor = 15, .tuple_items = 16, .variable_names = 80,
		.generator = {.state = 51, .frame = 56},
		.states = {.created = 0, .awaiting = 2, .executing = 4},
		.frame = {.stack_pointer = 64},
		.thread = {.context = 232, .context_version = 240},
		.gc = {.published_state = 88, .generations = 8, .permanent = 80},
	},
};
/* clang-format on */

const struct task_layout *task_layout_of(int minor)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
