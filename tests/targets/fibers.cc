/* Works on a stack of its own. usage: fibers boost|cleared */
#include <boost/context/fiber.hpp>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <ucontext.h>

extern "C" __attribute__((noinline)) void on_fiber()
{
	while (clock() < CLOCKS_PER_SEC * 3 / 10)
		for (volatile int i = 0; i < 100000; i = i + 1)
			continue;
}

extern "C" void fiber_start()
{
	on_fiber();
	exit(0);
}

/* As many coroutine libraries do, this leaves zeros where the first function would return. */
static void start_on_cleared_stack()
{
	static char stack[1 << 16];
	ucontext_t context;
	getcontext(&context);
	context.uc_stack = {stack, 0, sizeof stack};
	makecontext(&context, fiber_start, 0);
#if defined(__x86_64__)
	*reinterpret_cast<long *>(context.uc_mcontext.gregs[REG_RSP]) = 0;
	context.uc_mcontext.gregs[REG_RBP] = 0;
#else
	context.uc_mcontext.regs[29] = context.uc_mcontext.regs[30] = 0;
#endif
	setcontext(&context);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "cleared") == 0)
		start_on_cleared_stack();
	boost::context::fiber([](boost::context::fiber &&caller) {
		on_fiber();
		return std::move(caller);
	}).resume();
}
