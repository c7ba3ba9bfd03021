/* Ruby's strings, arrays and symbols. Any VALUE may be garbage. */
#pragma once

#include "runtime/ruby/vm.h"

/* The bits of an object's flags that tell its type. */
enum ruby_type {
	RUBY_NO_OBJECT = 0,
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_INTERNAL = 0x1a,
	RUBY_SPECIAL_VARIABLES = RUBY_INTERNAL | 2 << 12,
	RUBY_METHOD_ENTRY = RUBY_INTERNAL | 6 << 12,
	RUBY_ISEQ = RUBY_INTERNAL | 7 << 12,
};

enum ruby_type ruby_type_of(struct ruby_memory target, uint64_t value);

/* These return a new string, or NULL. One that is too long for a path ends in "...". */
char *ruby_string(struct ruby_memory target, uint64_t value);
char *ruby_id_name(struct ruby_memory target, uint64_t id);

bool ruby_id_is(struct ruby_memory target, uint64_t id, const char *name);

/* Returns 0 if it is no array, or too short. */
uint64_t ruby_array_item(struct ruby_memory target, uint64_t array, uint64_t index);
