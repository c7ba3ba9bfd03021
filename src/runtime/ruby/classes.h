/* The names of classes and modules. */
#pragma once

#include "runtime/ruby/vm.h"

/*
 * What stands before the name of a method of this class, such as "Net::HTTP#", or "File." for a
 * singleton class. It is a new string, or NULL if the class has no name.
 */
char *ruby_method_prefix(struct ruby_memory target, uint64_t class);
