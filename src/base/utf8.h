/* Names arrive as arbitrary bytes. These functions turn them into valid UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { UTF8_MAX_BYTES = 4, UNICODE_REPLACEMENT = 0xfffd };

/* Reads a character and moves past it. An invalid byte reads as U+FFFD. */
uint32_t utf8_next(const char **text);
/* Returns the bytes written. A surrogate or a value beyond Unicode is written as U+FFFD. */
size_t utf8_write(uint32_t character, char bytes[UTF8_MAX_BYTES]);

bool utf8_is_valid(const char *text);
/* A new string with each invalid byte replaced by U+FFFD. */
char *utf8_repaired(const char *text);
/* The same, with '?' for each control character, line separator or bidirectional mark. */
char *utf8_printable(const char *text);
