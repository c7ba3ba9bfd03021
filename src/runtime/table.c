#include "runtime/table.h"

#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/perl/perl.h"
#include "runtime/php/php.h"
#include "runtime/python/asyncio.h"
#include "runtime/python/greenlets.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime_ops *const runtime_table[] = {
	&python_ops, &asyncio_ops, &greenlets_ops, &go_ops, &hotspot_ops,
	&ruby_ops,   &php_ops,	   &perl_ops,	   &v8_ops, NULL,
};
