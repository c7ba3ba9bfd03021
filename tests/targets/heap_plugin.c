/* A library that allocates in the function that -DNAME names. */
#include "scenes.h"

SITE void NAME(void)
{
	opaque(malloc(16 * MIB));
}

void run(void)
{
	NAME();
}
