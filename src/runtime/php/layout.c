#include "runtime/php/layout.h"

#include "base/macros.h"

static const struct php_layout layouts[] = {
	{432, 488, 816, 68, 72, 144},  /* 8.0 */
	{432, 488, 816, 68, 72, 144},  /* 8.1 */
	{432, 488, 816, 80, 88, 152},  /* 8.2 */
	{432, 488, 816, 76, 80, 144},  /* 8.3 */
	{432, 488, 832, 96, 104, 168}, /* 8.4 */
	{456, 512, 856, 96, 104, 168}, /* 8.5 */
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
