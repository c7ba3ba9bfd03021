/* A library that allocates in the function that -DNAME names. */
#include "allocating.h"

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}
#endif

SITE void NAME(void)
{
	opaque(malloc(16 * MIB));
}

void run(void)
{
	NAME();
}

char *duplicate(const char *text)
{
	size_t size = strlen(text) + 1;
	free(opaque(calloc(size, 1)));
	return memcpy(opaque(malloc(size)), text, size);
}
