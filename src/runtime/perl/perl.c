#include "runtime/perl/perl.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops perl_ops = {
	.language = "perl",
	.probe = probe,
};
