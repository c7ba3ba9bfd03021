/* The reader against a made-up CPython 3.11, whose code objects carry no version. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"
#include "runtime/python/code.h"
#include "runtime/python/reader.h"
#include "unit.h"

#include <unistd.h>

/* Addresses are offsets into one block, which has a page or part of one for each object. */
enum {
	RUNTIME = 0x1000,
	INTERPRETER = 0x2000,
	STATE = 0x3000,
	CFRAME = 0x3800,
	CODE_TYPE = 0x4000,
	FRAMES = 0x5000,
	CODES = 0x6000,
	BLOCK_SIZE = 0xa000,
	FRAME_STRIDE = 0x80,
	CODE_STRIDE = 0x1000,
	NAME = 0x200, /* these three within a code object's page */
	PATH = 0x300,
	LINE_TABLE = 0x400,
	DEPTH = 3,
};

struct target {
	struct memory memory;
	const struct python_offsets *at;
	struct python_reader *reader;
	struct frame_list frames;
	size_t lines_lost;
	unsigned calls;
	unsigned change_at_call; /* from which the root calls the middle frame, with `later_code` */
	uint64_t later_code;
	uint8_t bytes[BLOCK_SIZE];
};

static void put(struct target *target, uint64_t address, uint64_t word)
{
	memcpy(target->bytes + address, &word, sizeof word);
}

static uint64_t frame_at(int level)
{
	return FRAMES + (uint64_t)level * FRAME_STRIDE;
}

static uint64_t code_at(int level)
{
	return CODES + (uint64_t)level * CODE_STRIDE;
}

static void put_string(struct target *target, uint64_t address, const char *text)
{
	enum { COMPACT_ASCII = 0xe4 };
	put(target, address + 16, strlen(text));
	put(target, address + 32, COMPACT_ASCII);
	memcpy(target->bytes + address + target->at->string.ascii_size, text, strlen(text) + 1);
}

static void put_code(struct target *target, int level, const char *name)
{
	enum { EIGHT_INSTRUCTIONS_ON_THIS_LINE = 0x87 };
	const struct python_offsets *at = target->at;
	uint64_t code = code_at(level);
	put(target, code + 8, CODE_TYPE);
	put(target, code + 16, 16);
	put(target, code + at->code.name, code + NAME);
	put(target, code + at->code.path, code + PATH);
	put(target, code + at->code.line_table, code + LINE_TABLE);
	put(target, code + at->code.first_line, 10 + level);
	put_string(target, code + NAME, name);
	put_string(target, code + PATH, "made-up.py");
	put(target, code + LINE_TABLE + 16, 2);
	put(target, code + LINE_TABLE + 32, EIGHT_INSTRUCTIONS_ON_THIS_LINE);
}

static void put_frame(struct target *target, int level, uint64_t code, uint64_t instruction)
{
	const struct python_offsets *at = target->at;
	put(target, frame_at(level) + at->frame.code, code);
	put(target, frame_at(level) + at->frame.previous, level ? frame_at(level - 1) : 0);
	put(target, frame_at(level) + at->frame.instruction,
	    code + at->code.size + 2 * instruction);
	target->bytes[frame_at(level) + at->frame.is_entry] = level == 0;
}

static size_t read_target(const struct memory *memory, const struct memory_range *ranges,
			  size_t count)
{
	struct target *target = CONTAINER_OF(memory, struct target, memory);
	if (++target->calls == target->change_at_call)
		put_frame(target, 1, target->later_code, 0);
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		if (range->address < RUNTIME || range->address >= BLOCK_SIZE)
			break;
		size_t size = MIN(range->size, BLOCK_SIZE - range->address);
		if (size > 0)
			memcpy(range->buffer, target->bytes + range->address, size);
		total += size;
		if (size < range->size)
			break;
	}
	return total;
}

static struct target *target_create(void)
{
	struct python_runtime runtime = {.address = RUNTIME,
					 .layout = *python_layout_of(11, false)};
	struct target *target = xcalloc(1, sizeof *target);
	const struct python_offsets *at = target->at = &python_layout_of(11, false)->at;
	target->memory.read = read_target;
	target->reader = python_reader_create(&runtime, &target->memory, false);

	put(target, RUNTIME + at->runtime.interpreters, INTERPRETER);
	put(target, INTERPRETER + at->interpreter.threads, STATE);
	put(target, STATE + at->thread.interpreter, INTERPRETER);
	put(target, STATE + at->thread.gilstate_counter, 1);
	put(target, STATE + at->thread.native_id, (uint64_t)getpid());
	put(target, STATE + at->thread.cframe, CFRAME);
	put(target, CFRAME + at->cframe.frame, frame_at(DEPTH - 1));
	put(target, CODE_TYPE + 24, CODE_TYPE + 0x100);
	memcpy(target->bytes + CODE_TYPE + 0x100, "code", sizeof "code");
	static const char *const names[DEPTH + 1] = {"root", "middle", "leaf", "other"};
	for (int level = 0; level <= DEPTH; level++)
		put_code(target, level, names[level]);
	for (int level = 0; level < DEPTH; level++)
		put_frame(target, level, code_at(level), 0);
	return target;
}

static void target_destroy(struct target **target)
{
	python_reader_destroy((*target)->reader);
	array_deinit(&(*target)->frames.frames);
	free(*target);
}

static const struct frame_list *read_stack(struct target *target, bool held)
{
	if (python_reader_copy(target->reader, getpid(), held) != COPY_TAKEN)
		return NULL;
	target->frames.frames.count = target->lines_lost = 0;
	return python_reader_decode(target->reader, &target->frames, &target->lines_lost)
		       ? &target->frames
		       : NULL;
}

static void assert_stack(const struct frame_list *stack, const char *expected)
{
	char text[128] = "", *end = text;
	ck_assert_ptr_nonnull(stack);
	array_for_each (frame, &stack->frames)
		end = stpcpy(stpcpy(end, end == text ? "" : " "), frame->function);
	ck_assert_str_eq(text, expected);
}

/* Code becomes stable through checks that lie some time apart. */
static void make_code_stable(struct target *target)
{
	for (int i = 0; i < 40; i++) {
		usleep(2000);
		assert_stack(read_stack(target, true), "leaf middle root");
	}
}

START_TEST(a_steady_stack_is_copied_in_one_read)
{
	AUTO(target_destroy) struct target *target = target_create();
	make_code_stable(target);
	for (int held = 0; held <= 1; held++) {
		assert_stack(read_stack(target, held), "leaf middle root");
		target->calls = 0;
		ck_assert(python_reader_copy(target->reader, getpid(), held) == COPY_TAKEN);
		ck_assert_uint_eq(target->calls, 1);
	}
}
END_TEST

START_TEST(new_code_with_all_the_old_addresses_is_noticed)
{
	AUTO(target_destroy) struct target *target = target_create();
	assert_stack(read_stack(target, true), "leaf middle root");
	put_code(target, 2, "loaf");
	assert_stack(read_stack(target, true), "loaf middle root");
}
END_TEST

START_TEST(stable_code_that_is_replaced_costs_one_sample_once)
{
	AUTO(target_destroy) struct target *target = target_create();
	make_code_stable(target);
	put_code(target, 1, "muddle");
	usleep(200);
	ck_assert_ptr_null(read_stack(target, true));
	assert_stack(read_stack(target, true), "leaf muddle root");

	put_code(target, 1, "middle");
	make_code_stable(target);
	put_code(target, 1, "muddle");
	assert_stack(read_stack(target, true), "leaf muddle root");
}
END_TEST

static const struct frame_list *read_while_middle_is_replaced(struct target *target, uint64_t code)
{
	target->later_code = code;
	ck_assert_str_eq(read_stack(target, false)->frames.items[0].function, "leaf");
	put(target, CFRAME + target->at->cframe.frame, frame_at(1));
	ck_assert_str_eq(read_stack(target, false)->frames.items[0].function, "middle");
	put(target, CFRAME + target->at->cframe.frame, frame_at(2));
	target->change_at_call = target->calls + 2;
	return read_stack(target, false);
}

START_TEST(a_caller_that_is_replaced_during_the_read_loses_its_callees)
{
	AUTO(target_destroy) struct target *target = target_create();
	assert_stack(read_while_middle_is_replaced(target, code_at(DEPTH)),
		     "[short calls] middle root");
}
END_TEST

static struct target *target_with_a_generator_below_the_root(void)
{
	struct target *target = target_create();
	const struct python_offsets *at = target->at;
	put_frame(target, DEPTH, code_at(DEPTH), 0);
	target->bytes[frame_at(DEPTH) + at->frame.owner] = FRAME_OWNER_GENERATOR;
	put(target, frame_at(DEPTH) + at->frame.previous, frame_at(0));
	put(target, frame_at(1) + at->frame.previous, frame_at(DEPTH));
	return target;
}

/* It may have been called by an earlier generator at the same address. */
START_TEST(a_generators_callee_that_is_replaced_is_dropped_itself)
{
	AUTO(target_destroy) struct target *target = target_with_a_generator_below_the_root();
	assert_stack(read_while_middle_is_replaced(target, code_at(DEPTH)),
		     "[short calls] other root");
}
END_TEST

START_TEST(a_generators_callee_that_has_another_caller_now_is_dropped)
{
	AUTO(target_destroy) struct target *target = target_with_a_generator_below_the_root();
	assert_stack(read_while_middle_is_replaced(target, code_at(1)), "[short calls] other root");
}
END_TEST

START_TEST(frames_above_a_running_one_have_returned)
{
	AUTO(target_destroy) struct target *target = target_create();
	memset(target->bytes + frame_at(1) + target->at->frame.stack_top, 0xff, sizeof(int32_t));
	assert_stack(read_stack(target, false), "middle root");
}
END_TEST

START_TEST(a_chain_without_a_root_is_rejected)
{
	const uint64_t bad_callers[] = {0, frame_at(2), BLOCK_SIZE};
	for (size_t i = 0; i < COUNT_OF(bad_callers); i++) {
		AUTO(target_destroy) struct target *target = target_create();
		put(target, frame_at(1) + target->at->frame.previous, bad_callers[i]);
		ck_assert(python_reader_copy(target->reader, getpid(), false) == COPY_TORN);
	}
}
END_TEST

START_TEST(odd_code_keeps_its_frame)
{
	AUTO(target_destroy) struct target *target = target_create();
	put_frame(target, 2, code_at(2), 12);
	put(target, code_at(1) + target->at->code.name, BLOCK_SIZE);
	const struct frame_list *stack = read_stack(target, true);
	assert_stack(stack, "leaf <unknown> root");
	ck_assert_uint_eq(target->lines_lost, 1);
	ck_assert_int_eq(stack->frames.items[0].line, 0);
	ck_assert_int_eq(stack->frames.items[1].line, 11);
}
END_TEST

START_TEST(a_memo_lasts_as_long_as_its_code)
{
	AUTO(target_destroy) struct target *target = target_create();
	assert_stack(read_stack(target, true), "leaf middle root");
	array_for_each (frame, &target->frames.frames) {
		ck_assert_uint_eq(*frame->memo, 0);
		*frame->memo = UINT64_MAX;
	}
	put_code(target, 2, "loaf");
	const struct frame_list *stack = read_stack(target, true);
	assert_stack(stack, "loaf middle root");
	ck_assert_uint_eq(*stack->frames.items[0].memo, 0);
	ck_assert_uint_eq(*stack->frames.items[1].memo, UINT64_MAX);
}
END_TEST

/* Repeats one code object at every multiple of BLOCK_SIZE. */
struct endless_code {
	struct memory memory;
	struct target *target;
};

static size_t read_endless_code(const struct memory *memory, const struct memory_range *ranges,
				size_t count)
{
	if (count != 1)
		ck_abort_msg("%zu ranges", count);
	struct target *target = CONTAINER_OF(memory, struct endless_code, memory)->target;
	return memory_read_some(&target->memory, ranges->address % BLOCK_SIZE, ranges->buffer,
				ranges->size);
}

START_TEST(the_code_cache_stays_bounded_while_code_comes_and_goes)
{
	enum { READS = 50000, MOST_CACHED = 3 * 4096 };
	AUTO(target_destroy) struct target *target = target_create();
	struct endless_code endless = {{read_endless_code}, target};
	struct python_memory memory = {&endless.memory, python_layout_of(11, false)};
	AUTO(code_cache_deinit) struct code_cache cache = {0};
	size_t most = 0;
	for (uint64_t read = 1; read <= READS; read++) {
		code_cache_sweep(&cache, read - 1);
		struct python_code *code =
			code_cache_load(&cache, memory, read * BLOCK_SIZE + code_at(0));
		if (!code || !code_check(code, memory, (int64_t)read))
			ck_abort_msg("read %lu failed", (unsigned long)read);
		code->last_read = read;
		most = MAX(most, cache.by_address.count);
	}
	ck_assert_uint_le(most, MOST_CACHED);
}
END_TEST

START_TEST(lists_that_loop_are_soon_left)
{
	AUTO(target_destroy) struct target *target = target_create();
	put(target, INTERPRETER + target->at->interpreter.next, INTERPRETER);
	put(target, STATE + target->at->thread.next, STATE);
	ck_assert_uint_eq(read_stack(target, true)->frames.count, DEPTH);
	ck_assert_uint_lt(target->calls, 10000);
}

START_TEST(corrupt_memory_costs_only_frames)
{
	struct random random = {1};
	unsigned survived = 0, spoiled = 0;
	for (int round = 0; round < 300; round++) {
		AUTO(target_destroy) struct target *target = target_create();
		for (uint64_t address = RUNTIME; address < BLOCK_SIZE; address += 8) {
			if (!word_at(target->bytes, (int32_t)address) || random_below(&random, 24))
				continue;
			uint64_t word = random_next(&random);
			put(target, address, round % 2 ? word : word % BLOCK_SIZE / 8 * 8);
		}
		for (int held = 0; held <= 1; held++)
			++*(read_stack(target, held) ? &survived : &spoiled);
		free(python_reader_thread_name(target->reader, getpid()));
	}
	ck_assert(survived > 0 && spoiled > 0);
}
END_TEST

UNIT_SUITE(python_reader, a_steady_stack_is_copied_in_one_read,
	   new_code_with_all_the_old_addresses_is_noticed,
	   stable_code_that_is_replaced_costs_one_sample_once,
	   a_caller_that_is_replaced_during_the_read_loses_its_callees,
	   a_generators_callee_that_is_replaced_is_dropped_itself,
	   a_generators_callee_that_has_another_caller_now_is_dropped,
	   frames_above_a_running_one_have_returned, a_chain_without_a_root_is_rejected,
	   odd_code_keeps_its_frame, a_memo_lasts_as_long_as_its_code,
	   the_code_cache_stays_bounded_while_code_comes_and_goes, lists_that_loop_are_soon_left,
	   corrupt_memory_costs_only_frames)
