/*
 * C++ new and delete, which jemalloc and tcmalloc do not build on malloc.
 *
 * Every form takes a size or a block and at most two more words, so one signature forwards them
 * all: a form ignores the registers that it has no parameter for.
 */
#include "base/macros.h"
#include "heap/shim/preloaded/next.h"
#include "heap/shim/sampler.h"

#include "heap/shim/preloaded/modules.h"

#include <dlfcn.h>
#include <malloc.h>
#include <unwind.h>

typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct operator_form {
	void *next; /* NULL until the first call */
	const char *symbol;
	bool is_aligned; /* a new whose second parameter is the alignment */
};

/* Non-null if the program started with a C++ runtime. A later one may be private to a plugin. */
extern void cxx_runtime(void) __asm__("_ZSt15get_new_handlerv") __attribute__((weak));

static void find_operators(void);

static __attribute__((used)) _Unwind_Reason_Code leave_on_exception(int version,
								    _Unwind_Action actions)
{
	(void)version;
	if (actions & _UA_CLEANUP_PHASE)
		this_sampler()->is_nested = false;
	return _URC_CONTINUE_UNWIND;
}

/*
 * An exception must end the nested call. A cleanup attribute would need libgcc for that; a
 * personality routine for this one frame (0x1b: a 32-bit relative offset) needs no library.
 */
static __attribute__((noinline)) void *call_new(new_function *function, size_t size,
						uintptr_t second, uintptr_t third)
{
	__asm__(".cfi_personality 0x1b, leave_on_exception");
	return sampler_allocated(UNCOUNTED(function(size, second, third)), size, ALLOCATOR_NEW);
}

/* The operator that a library which was loaded later would have used. */
static new_function *late_runtime_new(const char *symbol, const void *caller)
{
	__typeof__(dlopen) *open_library = FIND_NEXT(dlopen);
	__typeof__(dlsym) *find_symbol = FIND_NEXT(dlsym);
	const char *names[] = {modules_at(caller).path, "libstdc++.so.6", "libc++.so.1"};
	for (size_t i = 0; open_library && find_symbol && i < COUNT_OF(names); i++) {
		void *library = *names[i] ? open_library(names[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
		void *function = library ? find_symbol(library, symbol) : NULL;
		if (function)
			return function;
	}
	abort(); /* as for any exception that nothing can throw or catch */
}

/* Does what the standard operators do, and leaves new_handler and bad_alloc to them. */
static __attribute__((noinline)) void *new_without_next(struct operator_form *form, size_t size,
							uintptr_t second, uintptr_t third,
							const void *caller)
{
	find_operators();
	if (form->next)
		return call_new(form->next, size, second, third);
	void *block = UNCOUNTED(form->is_aligned ? NEXT(memalign)(second, MAX(size, 1))
						 : NEXT(malloc)(MAX(size, 1)));
	if (block)
		return sampler_allocated(block, size, ALLOCATOR_NEW);
	return call_new(late_runtime_new(form->symbol, caller), size, second, third);
}

static __attribute__((noinline)) void delete_slowly(void *block, uintptr_t second, uintptr_t third,
						    struct operator_form *form)
{
	sampler_forget_block(block);
	find_operators();
	if (form->next)
		((delete_function *)form->next)(block, second, third);
	else
		NEXT(free)(block);
}

#define NEW(name, aligned)                                                                         \
	static struct operator_form form##name = {.symbol = #name, .is_aligned = (aligned)};       \
	EXPORT new_function name;                                                                  \
	void *name(size_t size, uintptr_t second, uintptr_t third)                                 \
	{                                                                                          \
		if (form##name.next)                                                               \
			return call_new(form##name.next, size, second, third);                     \
		return new_without_next(&form##name, size, second, third,                          \
					__builtin_return_address(0));                              \
	}

#define DELETE(name)                                                                               \
	static struct operator_form form##name = {.symbol = #name};                                \
	EXPORT delete_function name;                                                               \
	void name(void *block, uintptr_t second, uintptr_t third)                                  \
	{                                                                                          \
		if (UNLIKELY(blocks_may_hold(block) || !form##name.next))                          \
			delete_slowly(block, second, third, &form##name);                          \
		else                                                                               \
			((delete_function *)form##name.next)(block, second, third);                \
	}

#define BOTH_NEWS(name, aligned) NEW(name, aligned) NEW(name##RKSt9nothrow_t, aligned)
EACH_NEW(BOTH_NEWS)
EACH_DELETE(DELETE)

/* Another library's constructor may use an operator before this one has run. */
__attribute__((constructor)) static void find_operators(void)
{
#define ADDRESS_OF(name) &form##name,
#define ADDRESSES_OF(name, aligned) ADDRESS_OF(name) ADDRESS_OF(name##RKSt9nothrow_t)
	static struct operator_form *const forms[] = {EACH_NEW(ADDRESSES_OF)
							      EACH_DELETE(ADDRESS_OF)};
	static bool tried;
	if (tried || !cxx_runtime)
		return;
	KEEP_ERRNO;
	tried = true;
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		forms[i]->next = modules_find_next(forms[i]->symbol);
}
