#include "unwind_fixture.h"

#include "base/macros.h"

#include <check.h>
#include <unistd.h>

void fixture_init(struct fixture *fixture)
{
	*fixture = (struct fixture){.pool = image_pool_create(),
				    .process = process_memory_of(getpid())};
	fixture->space = address_space_create(fixture->pool, live_mappings_create(getpid()));
	ck_assert(address_space_refresh(fixture->space, getpid()));
}

void fixture_deinit(struct fixture *fixture)
{
	array_deinit(&fixture->walk.frames);
	address_space_destroy(fixture->space);
	image_pool_destroy(fixture->pool);
}

static struct registers registers_of(const mcontext_t *machine)
{
	struct registers registers = {0};
#if defined(__x86_64__)
	static const int numbers[][2] = {{3, REG_RBX},	{6, REG_RBP},  {7, REG_RSP},
					 {12, REG_R12}, {13, REG_R13}, {14, REG_R14},
					 {15, REG_R15}, {16, REG_RIP}};
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		registers_set(&registers, numbers[i][0], machine->gregs[numbers[i][1]]);
#else
	for (size_t i = 0; i < COUNT_OF(machine->regs); i++)
		registers_set(&registers, i, machine->regs[i]);
	registers_set(&registers, REGISTER_SP, machine->sp);
	registers_set(&registers, REGISTER_PC, machine->pc);
#endif
	return registers;
}

struct walk_input fixture_input(struct fixture *fixture, const ucontext_t *context)
{
	return (struct walk_input){
		.tid = getpid(),
		.registers = registers_of(&context->uc_mcontext),
		.memory = &fixture->process.memory,
		.held = true,
	};
}

OWN_FRAME void fixture_walk(struct fixture *fixture)
{
	ucontext_t context;
	getcontext(&context);
	struct walk_input input = fixture_input(fixture, &context);
	unwind(fixture->space, &input, &fixture->walk);
}

uint64_t fixture_address(const struct fixture *fixture, size_t frame)
{
	const struct native_frame *found = &fixture->walk.frames.items[frame];
	const struct code_region *regions;
	size_t count = address_space_regions(fixture->space, &regions);
	for (size_t i = 0; i < count; i++)
		if (regions[i].image == found->image)
			return found->address + regions[i].bias;
	return found->address;
}

size_t fixture_count_returns(const struct fixture *fixture, const void *return_address)
{
	size_t count = 0;
	for (size_t i = 0; i < fixture->walk.frames.count; i++)
		count += fixture_address(fixture, i) + 1 == (uintptr_t)return_address;
	return count;
}

const struct code_region *fixture_region(const struct fixture *fixture, const void *address)
{
	const struct code_region *regions;
	size_t count = address_space_regions(fixture->space, &regions);
	for (size_t i = 0; i < count; i++)
		if ((uintptr_t)address >= regions[i].start && (uintptr_t)address < regions[i].end)
			return &regions[i];
	return NULL;
}
