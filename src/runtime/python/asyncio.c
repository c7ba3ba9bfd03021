#include "runtime/python/asyncio.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops asyncio_ops = {.probe = probe};
