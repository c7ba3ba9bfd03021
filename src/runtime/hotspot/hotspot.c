#include "runtime/hotspot/hotspot.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops hotspot_ops = {
	.language = "java",
	.probe = probe,
};
