/* Which class a method is in. V8 keeps no link from one to the other, so the source is scanned. */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct v8_method {
	uint32_t position; /* of the parenthesis after its name, where V8 has it start */
	uint32_t class_start, class_length; /* of the name */
};

typedef ARRAY(struct v8_method) v8_method_list;

/* `source` has a byte for each character, and ends with a zero. The list is sorted by position. */
void v8_find_methods(const char *source, size_t length, v8_method_list *methods);
