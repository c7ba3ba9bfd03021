#include "runtime/ruby/layout.h"

#include "base/macros.h"

const char ruby_known_versions[] = "3.1 to 4.0";

static const struct ruby_layout layouts[] = {
	{
		.major = 3,
		.minor = 1,
		.frame_size = 64,
		.has_fixed_slots = true,
		.fills_frames_late = true,
		.nil = 8,
		.thread = {.context = 40, .ready_node = 104, .name = 352},
		.native = {.pthread = 80, .tid = 88, .condition = 120},
		.body = {.line_table = 120, .parent = 168},
		.class = {RUBY_IN_IVAR_TABLE, .singleton_flag = 1 << 12},
	},
	{
		.major = 3,
		.minor = 2,
		.frame_size = 64,
		.nil = 4,
		.thread = {.native = 40, .context = 48, .ready_node = 56, .name = 304},
		.native = {.pthread = 8, .tid = 16, .condition = 32},
		.body = {.line_table = 112, .parent = 160},
		.class = {RUBY_IN_SHAPED_IVARS, .singleton_flag = 1 << 12},
	},
	{
		.major = 3,
		.minor = 3,
		.frame_size = 56,
		.has_shared_threads = true,
		.nil = 4,
		.thread = {.native = 40, .context = 48, .ready_node = 72, .name = 432},
		.native = {.pthread = 16, .tid = 24, .condition = 40, .running_thread = 32},
		.body = {.line_table = 112, .parent = 160},
		.class = {RUBY_IN_CLASS, .path = 152, .attached = 128, .singleton_flag = 1 << 12},
	},
	{
		.major = 3,
		.minor = 4,
		.frame_size = 56,
		.has_shared_threads = true,
		.nil = 4,
		.thread = {.native = 40, .context = 48, .ready_node = 72, .name = 448},
		.native = {.pthread = 16, .tid = 24, .condition = 40, .running_thread = 32},
		.body = {.line_table = 112, .parent = 160},
		.class = {RUBY_IN_CLASS, .path = 152, .attached = 128, .singleton_flag = 1 << 13},
	},
	{
		.major = 4,
		.minor = 0,
		.frame_size = 56,
		.has_shared_threads = true,
		.nil = 4,
		.thread = {.native = 40, .context = 48, .ready_node = 72, .name = 456},
		.native = {.pthread = 16, .tid = 24, .condition = 40, .running_thread = 32},
		.body = {.line_table = 112, .parent = 168},
		.class = {RUBY_IN_CLASS, .path = 152, .attached = 136, .singleton_flag = 1 << 13},
	},
};

const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].major == major && layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
