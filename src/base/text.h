/* Tests on strings that the C library lacks. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* No prefix may be empty. */
static inline bool starts_with_any(const char *text, const char *const prefixes[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text[0] == prefixes[i][0] && starts_with(text, prefixes[i]))
			return true;
	return false;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), size = strlen(suffix);
	return length >= size && strcmp(text + length - size, suffix) == 0;
}
