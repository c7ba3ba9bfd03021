#include "runtime/ruby/ruby.h"

static void *probe(struct image *image)
{
	(void)image;
	return NULL;
}

const struct runtime_ops ruby_ops = {
	.language = "ruby",
	.probe = probe,
};
