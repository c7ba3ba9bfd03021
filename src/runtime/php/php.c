#include "runtime/php/php.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops php_ops = {
	.language = "php",
	.probe = probe,
};
