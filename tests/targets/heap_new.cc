/* Uses each kind of new, and fails some. It is a program, and a library for a C program. */
#include "allocating.h"

#include <cstdint>
#include <new>

static const size_t big = 16 * MIB;
static int handler_calls;

struct plain {
	char bytes[big];
};

struct alignas(256) aligned {
	char bytes[big];
};

template <typename type> static inline __attribute__((always_inline)) void each_form_of()
{
	type *one = static_cast<type *>(opaque(new type));
	REQUIRE(reinterpret_cast<uintptr_t>(one) % alignof(type) == 0);
	delete one;
	delete[] static_cast<type *>(opaque(new type[1]));
	delete static_cast<type *>(opaque(new (std::nothrow) type));
	delete[] static_cast<type *>(opaque(new (std::nothrow) type[1]));
}

static void give_up_on_second_call()
{
	if (++handler_calls == 2)
		std::set_new_handler(nullptr);
}

extern "C" {

SITE void each_form()
{
	each_form_of<plain>();
	each_form_of<aligned>();
}

SITE void fail()
{
	size_t huge = reinterpret_cast<size_t>(opaque(reinterpret_cast<void *>(SIZE_MAX / 4)));
	REQUIRE(!opaque(operator new(huge, std::nothrow)));
	std::set_new_handler(give_up_on_second_call);
	bool thrown = false;
	try {
		opaque(operator new(huge));
	} catch (const std::bad_alloc &) {
		thrown = true;
	}
	REQUIRE(thrown && handler_calls == 2);
}

SITE void after_exception()
{
	opaque(new plain);
}

void run()
{
	each_form();
	fail();
	after_exception();
}
}

int main()
{
	run();
}
