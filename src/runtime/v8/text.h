/* The characters of a JavaScript string. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_text {
	void *units; /* Latin-1 or UTF-16, with a zero after them */
	size_t length;
	bool is_wide;
};

void v8_text_deinit(struct v8_text *text);
/* Returns false if it is no string, or is longer than `most`. */
bool v8_text_read(struct v8_text *text, struct v8_heap *heap, struct v8_object string, size_t most);
/* A new string in UTF-8, of a part that lies within the text. */
char *v8_text_part(const struct v8_text *text, size_t start, size_t length);
bool v8_is_empty_string(struct v8_heap *heap, struct v8_object object);
/* The start of a string as a new one in UTF-8; NULL if it is empty or no string. */
char *v8_name_read(struct v8_heap *heap, struct v8_object string);
