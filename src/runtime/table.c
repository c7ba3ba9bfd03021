#include "runtime/table.h"

#include "runtime/python/python.h"

const struct runtime_ops *const runtime_table[] = {
	&python_ops,
	NULL,
};
