#include "runtime/go/go.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops go_ops = {.probe = probe};
