#include "runtime/python/greenlets.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops greenlets_ops = {.probe = probe};
