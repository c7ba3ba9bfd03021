/* One descriptor for each minor version. They are the same on x86-64 and aarch64. */
#include "runtime/python/layout.h"

#include "base/macros.h"

/* clang-format off */

static const struct python_layout python_3_10 = {
	.minor = 10, .frames_are_objects = true,
	.string_kind_shift = 2, .attributes = ATTRIBUTES_IN_DICT,
	.at.object_size = 16,
	.at.runtime = {.interpreters = 32, .finalizing = 16, .gil = 352},
	.at.interpreter = {.next = 0, .threads = 8, .modules = 856, .gc = 616},
	.at.gc = {.collecting = 200, .young_count = 44},
	.at.gil = {.holder = 8, .locked = 16},
	.at.thread = {.next = 8, .interpreter = 16, .frame = 24, .cframe = 48, .pthread = 176,
		      .gilstate_counter = 160, .join_lock = 208},
	.at.cframe = {.previous = 8},
	.at.frame = {.size = 112, .previous = 24, .code = 32, .instruction = 96, .state = 108,
		     .globals = 48},
	.at.frame_variables = 352, .at.tuple_items = 24,
	.at.code = {.size = 128, .name = 112, .path = 104, .line_table = 120, .first_line = 40,
		    .flags = 36, .argument_count = 16, .keyword_count = 24, .variable_names = 72,
		    .cell_names = 88, .free_names = 80},
	.at.string = {.ascii_size = 48, .compact_size = 72},
	.at.type = {.dict_offset = 288},
};

static const struct python_layout python_3_11 = {
	.minor = 11, .yield_opcode = 86,
	.string_kind_shift = 2, .attributes = ATTRIBUTES_DICT_OR_VALUES,
	.at.object_size = 16,
	.at.runtime = {.interpreters = 40, .finalizing = 24, .gil = 360},
	.at.interpreter = {.next = 0, .threads = 16, .modules = 888, .gc = 648},
	.at.gc = {.collecting = 200, .young_count = 44},
	.at.gil = {.holder = 8, .locked = 16},
	.at.thread = {.next = 8, .interpreter = 16, .cframe = 56, .pthread = 152, .native_id = 160,
		      .gilstate_counter = 136, .join_lock = 192},
	.at.cframe = {.frame = 8, .previous = 16},
	.at.frame = {.size = 72, .previous = 48, .code = 32, .instruction = 56, .owner = 69,
		     .is_entry = 68, .stack_top = 64, .globals = 8},
	.at.frame_variables = 72, .at.tuple_items = 24,
	.at.code = {.size = 184, .name = 128, .path = 112, .line_table = 136, .first_line = 72,
		    .first_traceable = 168, .flags = 48, .argument_count = 56, .keyword_count = 64,
		    .variable_names = 96, .variable_kinds = 104},
	.at.string = {.ascii_size = 48, .compact_size = 72},
	.at.type = {.cached_keys = 872},
};

static const struct python_layout python_3_12 = {
	.minor = 12, .entry_owner = 3, .yield_opcode = 150,
	.string_kind_shift = 2, .attributes = ATTRIBUTES_TAGGED,
	.at.object_size = 16,
	.at.runtime = {.interpreters = 40, .finalizing = 24},
	.at.interpreter = {.next = 0, .threads = 72, .modules = 944, .gil_pointer = 384, .gc = 112},
	.at.gc = {.collecting = 200, .young_count = 44},
	.at.gil = {.holder = 8, .locked = 16},
	.at.thread = {.next = 8, .interpreter = 16, .cframe = 56, .pthread = 136, .native_id = 144,
		      .join_lock = 176},
	.at.cframe = {.frame = 0, .previous = 8},
	.at.frame = {.size = 72, .previous = 8, .code = 0, .instruction = 56, .owner = 70,
		     .stack_top = 64, .globals = 24},
	.at.frame_variables = 72, .at.tuple_items = 24,
	.at.code = {.size = 192, .name = 128, .path = 112, .line_table = 136, .first_line = 68,
		    .first_traceable = 176, .version = 92, .flags = 48, .argument_count = 52,
		    .keyword_count = 60, .variable_names = 96, .variable_kinds = 104},
	.at.string = {.ascii_size = 40, .compact_size = 56},
	.at.type = {.cached_keys = 880},
};

/* From here on, the target publishes most offsets, and a version's two builds share the rest. */

#define WITH_GIL \
	.at.object_size = 16, .at.gil = {.holder = 8, .locked = 16}, \
	.at.string = {.ascii_size = 40, .compact_size = 56}, .at.code.version = 92, \
	.at.code.flags = 48, .at.code.argument_count = 52, .at.code.keyword_count = 60

#define FREE_THREADED \
	.free_threaded = true, \
	.at.object_size = 32, .at.gil = {.holder = 16, .locked = 24}, \
	.at.string = {.ascii_size = 56, .compact_size = 72}, .at.code.version = 108, \
	.at.code.flags = 64, .at.code.argument_count = 68, .at.code.keyword_count = 76

#define PYTHON_3_13 \
	.minor = 13, .entry_owner = 3, .attributes = ATTRIBUTES_INLINE, \
	.yield_opcode = 118, .stops_after_yield = true, \
	.at.runtime = {.interpreters = PUBLISHED(40), .finalizing = PUBLISHED(32)}, \
	.at.interpreter = {.next = PUBLISHED(64), .threads = PUBLISHED(72), \
			   .modules = PUBLISHED(88), .gil_pointer = PUBLISHED(112), \
			   .gc = PUBLISHED(80)}, \
	.at.gc = {.collecting = PUBLISHED(576)}, \
	.at.thread = {.next = PUBLISHED(168), .interpreter = PUBLISHED(176), \
		      .frame = PUBLISHED(184), .pthread = PUBLISHED(192), \
		      .native_id = PUBLISHED(200)}, \
	.at.frame = {.size = PUBLISHED(256), .previous = PUBLISHED(232), .code = PUBLISHED(240), \
		     .instruction = PUBLISHED(248), .owner = PUBLISHED(264), .stack_top = 64, \
		     .globals = 24}, \
	.at.frame_variables = PUBLISHED(256), \
	.at.code = {.size = PUBLISHED(344), .name = PUBLISHED(296), .path = PUBLISHED(280), \
		    .line_table = PUBLISHED(304), .first_line = PUBLISHED(312), \
		    .variable_names = PUBLISHED(328), .variable_kinds = PUBLISHED(336)}

static const struct python_layout python_3_13 = {
	PYTHON_3_13, WITH_GIL, .string_kind_shift = 2, .at.tuple_items = 24, .at.gc.young_count = 44,
	.at.code.first_traceable = 184, .at.type.cached_keys = 880,
};

static const struct python_layout python_3_13t = {
	PYTHON_3_13, FREE_THREADED, .string_kind_shift = 2,
	.at.tuple_items = 40, .at.thread.attachment = 40,
	.at.code.first_traceable = 200, .at.type.cached_keys = 896,
};

#define PYTHON_3_14 \
	.minor = 14, .entry_owner = 3, .attributes = ATTRIBUTES_INLINE, \
	.yield_opcode = 120, .stops_after_yield = true, \
	.at.runtime = {.interpreters = PUBLISHED(40), .finalizing = PUBLISHED(32)}, \
	.at.interpreter = {.next = PUBLISHED(64), .threads = PUBLISHED(72), \
			   .modules = PUBLISHED(96), .gil_pointer = PUBLISHED(120), \
			   .gc = PUBLISHED(88)}, \
	.at.gc = {.collecting = PUBLISHED(656)}, \
	.at.thread = {.next = PUBLISHED(192), .interpreter = PUBLISHED(200), \
		      .frame = PUBLISHED(208), .pthread = PUBLISHED(216), \
		      .native_id = PUBLISHED(224)}, \
	.at.frame = {.size = PUBLISHED(280), .previous = PUBLISHED(256), .code = PUBLISHED(264), \
		     .instruction = PUBLISHED(272), .owner = PUBLISHED(288), .globals = 24}, \
	.at.frame_variables = PUBLISHED(280), \
	.at.code = {.size = PUBLISHED(384), .name = PUBLISHED(336), .path = PUBLISHED(320), \
		    .line_table = PUBLISHED(344), .first_line = PUBLISHED(352), \
		    .variable_names = PUBLISHED(368), .variable_kinds = PUBLISHED(376)}

static const struct python_layout python_3_14 = {
	PYTHON_3_14, WITH_GIL, .string_kind_shift = 2, .at.tuple_items = 32, .at.gc.young_count = 44,
	.at.code.first_traceable = 192, .at.type.cached_keys = 880,
};

static const struct python_layout python_3_14t = {
	PYTHON_3_14, FREE_THREADED, .string_kind_shift = 8,
	.at.tuple_items = 48, .at.thread.attachment = 44,
	.at.code.first_traceable = 208, .at.type.cached_keys = 896,
	.at.code.copies = PUBLISHED(392), .at.frame.copy_index = PUBLISHED(304),
};

#define PYTHON_3_15 \
	.minor = 15, .entry_owner = 3, .attributes = ATTRIBUTES_INLINE, \
	.yield_opcode = 119, .stops_after_yield = true, \
	.at.runtime = {.interpreters = PUBLISHED(40), .finalizing = PUBLISHED(32)}, \
	.at.interpreter = {.next = PUBLISHED(64), .threads = PUBLISHED(72), \
			   .modules = PUBLISHED(96), .gil_pointer = PUBLISHED(120), \
			   .gc = PUBLISHED(88)}, \
	.at.gc = {.collecting = PUBLISHED(760), .frame = PUBLISHED(768)}, \
	.at.thread = {.next = PUBLISHED(192), .interpreter = PUBLISHED(200), \
		      .frame = PUBLISHED(208), .pthread = PUBLISHED(240), \
		      .native_id = PUBLISHED(248)}, \
	.at.frame = {.size = PUBLISHED(344), .previous = PUBLISHED(320), .code = PUBLISHED(328), \
		     .instruction = PUBLISHED(336), .owner = PUBLISHED(352), .globals = 24}, \
	.at.frame_variables = PUBLISHED(344), \
	.at.code = {.size = PUBLISHED(448), .name = PUBLISHED(400), .path = PUBLISHED(384), \
		    .line_table = PUBLISHED(408), .first_line = PUBLISHED(416), \
		    .variable_names = PUBLISHED(432), .variable_kinds = PUBLISHED(440)}, \
	.at.type.cached_keys = PUBLISHED(536)

static const struct python_layout python_3_15 = {
	PYTHON_3_15, WITH_GIL, .string_kind_shift = 2, .at.code.first_traceable = 192,
	.at.tuple_items = 32,
};

static const struct python_layout python_3_15t = {
	PYTHON_3_15, FREE_THREADED, .string_kind_shift = 8, .at.code.first_traceable = 208,
	.at.tuple_items = 48,
	.at.code.copies = PUBLISHED(456), .at.frame.copy_index = PUBLISHED(368),
};

/* clang-format on */

static const struct python_layout *const layouts[] = {
	&python_3_10, &python_3_11,  &python_3_12, &python_3_13,  &python_3_13t,
	&python_3_14, &python_3_14t, &python_3_15, &python_3_15t,
};

const struct python_layout *python_layout_of(int minor, bool free_threaded)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i]->minor == minor && layouts[i]->free_threaded == free_threaded)
			return layouts[i];
	return NULL;
}

int python_newest_minor(void)
{
	return layouts[COUNT_OF(layouts) - 1]->minor;
}
