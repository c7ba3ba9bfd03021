#include "runtime/php/layout.h"

#include "base/macros.h"

/* By minor version. tests/targets/php_layout.c compares a row with the real headers. */
static const struct php_layout layouts[] = {
	[0] = {432, 488, 68, 72, 144},	[1] = {432, 488, 68, 72, 144},
	[2] = {432, 488, 80, 88, 152},	[3] = {432, 488, 76, 80, 144},
	[4] = {432, 488, 96, 104, 168}, [5] = {456, 512, 96, 104, 168},
};

int php_newest_minor(void)
{
	return COUNT_OF(layouts) - 1;
}

const struct php_layout *php_layout_of(int major, int minor)
{
	return major == PHP_MAJOR && minor >= 0 && minor <= php_newest_minor() ? &layouts[minor]
									       : NULL;
}
