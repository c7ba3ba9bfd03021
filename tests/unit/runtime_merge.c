/* The merge of a runtime's frames with native ones. */
#include "base/macros.h"
#include "runtime/anchors.h"
#include "runtime/merge.h"
#include "unit.h"

#include <string.h>

/*
 * Each letter of `natives` is a frame, 100 bytes of stack after the one before. Lower case is
 * the interpreter's, with d for dispatch, and J is generated. Interpreted frames are digits,
 * [unmerged] is |, and [native frames lost] is ~.
 */
static void assert_merge(const char *natives, enum walk_end end, bool has_symbols,
			 const uint64_t anchors[3], const char *expected)
{
	struct image *interpreter = image_from_bytes(NULL, 0, "python", 0);
	struct image *other = image_from_bytes(NULL, 0, "other", 0),
		     *jit = image_for_jit(0, NULL, 0);
	struct dispatch_range range = {.start = 'd', .end = 'd' + 1};
	struct dispatch_table dispatch = {interpreter, .ranges = {&range, has_symbols, 1},
					  .complete = has_symbols};
	struct native_frame native[16];
	struct walk walk = {.frames = {native, strlen(natives), COUNT_OF(native)}, .end = end};
	for (size_t i = 0; natives[i]; i++)
		native[i] = (struct native_frame){.image = natives[i] >= 'a'   ? interpreter
							   : natives[i] == 'J' ? jit
									       : other,
						  .address = (uint64_t)natives[i],
						  .sp = 100 * i};
	struct stack_frame interpreted[3] = {{.function = "0", .anchor = anchors[0]},
					     {.function = "1", .anchor = anchors[1]},
					     {.function = "2", .anchor = anchors[2]}};
	struct frame_list stack = {.frames = {interpreted, 3, 3}};

	struct frame_list merged = {0};
	char text[32] = "", *next = text;
	merge_frames(&merged, &stack, &walk, &dispatch);
	array_for_each (frame, &merged.frames) {
		if (frame->native)
			*next++ = (char)frame->native->address;
		else if (frame->function[0] == '[')
			*next++ = strcmp(frame->function, "[unmerged]") ? '~' : '|';
		else
			next = stpcpy(next, frame->function);
	}
	array_deinit(&merged.frames);
	ck_assert_str_eq(text, expected);
	ck_assert(merged.lost_native_frames == (strchr(expected, '~') != NULL));
	ck_assert(merged.truncated == (end != WALK_ROOT && !merged.lost_native_frames));
	image_release(interpreter);
	image_release(other);
	image_release(jit);
}

START_TEST(frames_are_merged_by_address)
{
	const uint64_t anchors[] = {350, 350, 750};
	assert_merge("ZzdedsdemM", WALK_ROOT, true, anchors, "Zz01s2mM");
	assert_merge("ZzdedSdemM", WALK_ROOT, false, anchors, "Zzd01Sd2M");
	assert_merge("Zzdeds", WALK_LOST, true, anchors, "Zz01s~2");
	assert_merge("ZzdedsdemM", WALK_LOST, true, anchors, "Zz01s2mM");
}
END_TEST

START_TEST(only_the_interpreters_own_generated_code_is_hidden)
{
	const uint64_t anchors[] = {350, 350, 750};
	assert_merge("ZJJeJsdeJM", WALK_ROOT, true, anchors, "Z01s2M");
	assert_merge("JZdeJsdemM", WALK_ROOT, true, anchors, "JZ01s2mM");
	assert_merge("ZzdedJSemM", WALK_ROOT, true, anchors, "Zz01JS2mM");
}
END_TEST

START_TEST(stacks_that_do_not_fit_are_both_kept)
{
	assert_merge("ZdeM", WALK_ROOT, true, (uint64_t[]){250, 9000, 9000}, "ZdeM|012");
	assert_merge("ZdeMM", WALK_LOST, true, (uint64_t[]){250, 350, 9000}, "ZdeMM|012");
}
END_TEST

/* As above, with l for the loop and s for what starts frames. Each of three frames is an entry. */
static void assert_anchors(const char *natives, bool loop_calls_itself, const uint64_t expected[3])
{
	struct image *interpreter = image_from_bytes(NULL, 0, "perl", 0);
	struct dispatch_range ranges[] = {{'l', 'l' + 1, .is_evaluation_loop = true},
					  {'s', 's' + 1, .starts_frames = true}};
	struct dispatch_table dispatch = {interpreter, .ranges = {ranges, 2, 2},
					  .loop_calls_itself = loop_calls_itself};
	struct native_frame native[16];
	struct walk walk = {.frames = {native, strlen(natives), COUNT_OF(native)},
			    .end = WALK_ROOT};
	for (size_t i = 0; natives[i]; i++)
		native[i] = (struct native_frame){.image = natives[i] >= 'a' ? interpreter : NULL,
						  .address = (uint64_t)natives[i],
						  .sp = 100 * i};
	struct stack_frame frames[3] = {{.is_entry = true}, {.is_entry = true}, {.is_entry = true}};
	anchor_by_entries(&(struct frame_list){.frames = {frames, 3, 3}}, &walk, &dispatch);
	for (size_t i = 0; i < COUNT_OF(frames); i++)
		ck_assert_uint_eq(frames[i].anchor, expected[i]);
	image_release(interpreter);
}

START_TEST(a_loop_that_calls_itself_is_one_loop)
{
	assert_anchors("lslclXlM", true, (uint64_t[]){0, 200, 600});
	assert_anchors("lcclsclclslM", true, (uint64_t[]){0, 600, 1000});
	assert_anchors("lccclXlM", true, (uint64_t[]){0, 400, 600});
	assert_anchors("lclclM", false, (uint64_t[]){0, 200, 400});
}
END_TEST

START_TEST(a_call_below_the_stack_pointer_is_told)
{
	struct native_frame native = {0};
	struct stack_frame frames[] = {
		{.native = &native}, {.anchor = 0}, {.anchor = 250}, {.anchor = 9000}};
	struct frame_list stack = {.frames = {frames, 4, 4}};
	ck_assert(frames_reach_below(&stack, 251));
	ck_assert(!frames_reach_below(&stack, 250));
	stack.frames.count = 2;
	ck_assert(!frames_reach_below(&stack, 251));
}
END_TEST

UNIT_SUITE(runtime_merge, a_loop_that_calls_itself_is_one_loop,
	   a_call_below_the_stack_pointer_is_told, frames_are_merged_by_address,
	   only_the_interpreters_own_generated_code_is_hidden, stacks_that_do_not_fit_are_both_kept)
