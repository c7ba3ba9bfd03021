#include "runtime/table.h"

#include "runtime/go/go.h"
#include "runtime/python/asyncio.h"
#include "runtime/python/greenlets.h"
#include "runtime/python/python.h"

const struct runtime_ops *const runtime_table[] = {
	&python_ops, &asyncio_ops, &greenlets_ops, &go_ops, NULL,
};
