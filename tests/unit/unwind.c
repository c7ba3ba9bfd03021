/* Walks of the test's own stack: whole, from copies, and damaged. */
#include "unit.h"
#include "unwind_fixture.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/random.h"

#include <signal.h>
#include <string.h>

enum { OTHER_STACK_BYTES = 1 << 20 };

static struct fixture fixture;
static const void *recursive_return;

static OWN_FRAME void descend(int depth, void (*at_bottom)(void))
{
	if (depth > 0) {
		descend(depth - 1, at_bottom);
	} else {
		recursive_return = __builtin_return_address(0);
		at_bottom();
	}
	KEEP_FRAME();
}

static void walk(void)
{
	fixture_walk(&fixture);
}

START_TEST(finds_every_caller_up_to_the_root)
{
	fixture_init(&fixture);
	descend(20000, walk);
	ck_assert_int_eq(fixture.walk.end, WALK_ROOT);
	ck_assert_uint_eq(fixture_count_returns(&fixture, recursive_return), 20000);
	ck_assert_uint_eq(fixture_count_returns(&fixture, __builtin_return_address(0)), 1);
	ck_assert(!fixture.walk.used_libunwind && !fixture.walk.used_frame_pointer);
	fixture_deinit(&fixture);
}

START_TEST(depth_is_bounded)
{
	fixture_init(&fixture);
	descend(70000, walk);
	ck_assert_int_eq(fixture.walk.end, WALK_LOST);
	ck_assert_uint_eq(fixture.walk.frames.count, 65536);
	fixture_deinit(&fixture);
}

/* A copy of the stack that outlives its frames. */
static struct walk_input copied;
static struct stack_copy copy;
static size_t whole_depth;

static OWN_FRAME void take_copy(void)
{
	ucontext_t context;
	getcontext(&context);
	copied = fixture_input(&fixture, &context);
	unwind(fixture.space, &copied, &fixture.walk);
	whole_depth = fixture.walk.frames.count;

	uint64_t sp = copied.registers.values[REGISTER_SP];
	size_t size = fixture.walk.stack_end - sp;
	void *bytes = xcalloc(size, 1);
	ck_assert(memory_read(copied.memory, sp, bytes, size));
	copy = (struct stack_copy){sp, bytes, size};
	copied.copies = &copy;
	copied.copy_count = 1;
	copied.held = false;
}

static size_t refuse_read(const struct memory *memory, const struct memory_range *ranges,
			  size_t count)
{
	(void)memory;
	ck_abort_msg("read %zu ranges from %#lx", count, (unsigned long)ranges->address);
	return 0;
}

START_TEST(a_copy_up_to_stack_end_is_all_that_is_read)
{
	fixture_init(&fixture);
	descend(32, take_copy);
	AUTO_FREE const void *bytes = copy.bytes;
	copied.memory = &(struct memory){refuse_read};
	unwind(fixture.space, &copied, &fixture.walk);
	ck_assert_int_eq(fixture.walk.end, WALK_ROOT);
	ck_assert_uint_eq(fixture.walk.frames.count, whole_depth);

	copy.size /= 2;
	unwind(fixture.space, &copied, &fixture.walk);
	ck_assert_int_eq(fixture.walk.end, WALK_NEEDS_STACK);
	ck_assert_uint_lt(fixture.walk.frames.count, whole_depth);
	ck_assert_uint_gt(fixture.walk.missing_address + 8, copy.address + copy.size);
	fixture_deinit(&fixture);
}

static uint64_t plausible_garbage(struct random *random, const uint64_t *words, size_t count)
{
	switch (random_below(random, 4)) {
	case 0:
		return random_next(random);
	case 1:
		return copy.address + random_below(random, count) * sizeof *words;
	case 2:
		return (uintptr_t)descend + random_below(random, 1 << 16);
	default:
		return words[random_below(random, count)];
	}
}

START_TEST(garbage_costs_only_frames)
{
	fixture_init(&fixture);
	descend(32, take_copy);
	AUTO_FREE const uint64_t *original = copy.bytes;
	AUTO_FREE uint64_t *words = xcalloc(copy.size, 1);
	size_t count = copy.size / sizeof *words, lost = 0;
	copy.bytes = words;
	struct random random = {1};
	for (int round = 0; round < 3000; round++) {
		struct walk_input input = copied;
		memcpy(words, original, copy.size);
		for (size_t left = random_below(&random, count / 4); left > 0; left--)
			words[random_below(&random, count)] =
				plausible_garbage(&random, original, count);
		input.registers.values[random_below(&random, REGISTER_COUNT)] =
			plausible_garbage(&random, original, count);
		if (round % 2)
			input.registers.known &= ~(UINT64_C(1) << REGISTER_FP);
		unwind(fixture.space, &input, &fixture.walk);
		if (fixture.walk.frames.count == 0 || fixture.walk.frames.count > count)
			ck_abort_msg("round %d: %zu frames", round, fixture.walk.frames.count);
		lost += fixture.walk.end != WALK_ROOT;
	}
	ck_assert_uint_gt(lost, 1000);
	fixture_deinit(&fixture);
}

static void walk_in_handler(int number)
{
	(void)number;
	walk();
}

static void raise_signal(void)
{
	raise(SIGUSR1);
}

START_TEST(crosses_from_an_alternate_stack)
{
	fixture_init(&fixture);
	AUTO_FREE void *memory = xcalloc(OTHER_STACK_BYTES, 1);
	stack_t previous;
	sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = OTHER_STACK_BYTES}, &previous);
	sigaction(SIGUSR1,
		  &(struct sigaction){.sa_handler = walk_in_handler, .sa_flags = SA_ONSTACK}, NULL);
	descend(5, raise_signal);
	sigaltstack(&previous, NULL);

	ck_assert_int_eq(fixture.walk.end, WALK_ROOT);
	ck_assert_uint_eq(fixture_count_returns(&fixture, recursive_return), 5);
	ck_assert_uint_lt(fixture.walk.stack_end - (uintptr_t)memory, OTHER_STACK_BYTES + 1024);
	fixture_deinit(&fixture);
}

UNIT_SUITE(unwind, finds_every_caller_up_to_the_root, depth_is_bounded,
	   a_copy_up_to_stack_end_is_all_that_is_read, garbage_costs_only_frames,
	   crosses_from_an_alternate_stack)
