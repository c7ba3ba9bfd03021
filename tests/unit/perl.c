/* The confirmation of a running Perl thread's calls. */
#include "runtime/perl/contexts.h"
#include "unit.h"

#include <string.h>

/* From the root, a call is a letter for its sub and a digit for the statement that it is at. */
static struct perl_calls calls_of(const char *text)
{
	struct perl_calls calls = {0};
	for (const char *end = text + strlen(text); end > text; end -= 2)
		array_push(&calls.list,
			   (struct perl_call){.sub = (uint64_t)end[-2], .cop = (uint64_t)end[-1]});
	return calls;
}

static void assert_confirmed(const char *first, const char *later, const char *expected)
{
	struct perl_calls calls = calls_of(first), later_calls = calls_of(later);
	perl_calls_confirm(&calls, &later_calls);
	char kept[16] = "", *end = kept;
	for (size_t i = calls.list.count; i-- > 0;) {
		*end++ = (char)calls.list.items[i].sub;
		*end++ = (char)calls.list.items[i].cop;
	}
	ck_assert_str_eq(kept, expected);
	ck_assert_int_eq(calls.lost_leaves, strcmp(first, expected) != 0);
	array_deinit(&calls.list);
	array_deinit(&later_calls.list);
}

START_TEST(calls_that_last_are_kept_at_their_first_statements)
{
	assert_confirmed("m1a2b3", "m1a2b4", "m1a2b3");
	assert_confirmed("m1a2", "m1a3b4", "m1a2");
	assert_confirmed("", "m1", "");
}
END_TEST

START_TEST(a_call_that_is_not_found_again_goes_with_its_callees)
{
	assert_confirmed("m1a2y3z4", "m1a2b3z4", "m1a2");
	assert_confirmed("m1a2b3", "m1a5b3", "m1a2");
	assert_confirmed("m1a2b3", "m1", "m1");
	assert_confirmed("a1", "b1", "");
}
END_TEST

UNIT_SUITE(perl, calls_that_last_are_kept_at_their_first_statements,
	   a_call_that_is_not_found_again_goes_with_its_callees)
