#include "runtime/v8/v8.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops v8_ops = {
	.language = "javascript",
	.probe = probe,
};
