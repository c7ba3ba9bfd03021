/* The regular expressions of an option that can be repeated. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <regex.h>

struct pattern {
	const char *text; /* borrowed */
	regex_t *compiled;
};

typedef ARRAY(struct pattern) pattern_list;

/* Takes a POSIX extended regular expression. The error says only what is wrong with it. */
bool pattern_list_add(pattern_list *patterns, const char *text, struct error *error);
void pattern_list_deinit(pattern_list *patterns);

/* Whether any of them matches a part of the text. Empty text matches none. */
bool pattern_list_matches(const pattern_list *patterns, const char *text);
