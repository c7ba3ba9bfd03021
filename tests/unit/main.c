/* Runs every suite, or the one that CK_RUN_SUITE names. */
#include "unit.h"

#include <stdlib.h>

enum { TIMEOUT_SECONDS = 120 };

static SRunner *runner;

void unit_add_suite(const char *name, const TTest *const tests[])
{
	TCase *tcase = tcase_create(name);
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	for (; *tests; tests++)
		tcase_add_test(tcase, *tests);
	Suite *suite = suite_create(name);
	suite_add_tcase(suite, tcase);
	if (!runner)
		runner = srunner_create(NULL);
	srunner_add_suite(runner, suite);
}

int main(void)
{
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
