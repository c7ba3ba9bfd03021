/* Which of Ruby's native functions only run bytecode or pass a call on. */
#pragma once

#include "runtime/dispatch_table.h"

bool ruby_is_dispatch(const char *name);
bool ruby_is_evaluation_loop(const char *name);
void ruby_find_unnamed_dispatch(struct image *image, struct dispatch_table *table);
