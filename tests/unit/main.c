/* Runs every suite, or the one that CK_RUN_SUITE names. */
#include "unit.h"

#include <stdlib.h>

enum { TIMEOUT_SECONDS = 120 };

static SRunner *runner;

static TCase *add_case(const char *name)
{
	TCase *tcase = tcase_create(name);
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_set_tags(tcase, name); /* for CK_EXCLUDE_TAGS */
	Suite *suite = suite_create(name);
	suite_add_tcase(suite, tcase);
	if (!runner)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
	return tcase;
}

void unit_add_suite(const char *name, const TTest *const tests[])
{
	TCase *tcase = add_case(name);
	for (; *tests; tests++)
		tcase_add_test(tcase, *tests);
}

void unit_add_loop(const TTest *test, int count)
{
	tcase_add_loop_test(add_case(test->name), test, 0, count);
}

int main(void)
{
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
