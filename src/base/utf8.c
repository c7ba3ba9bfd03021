#include "base/utf8.h"

#include "base/alloc.h"

#include <string.h>

static bool is_scalar(uint32_t character)
{
	return character <= 0x10ffff && (character < 0xd800 || character > 0xdfff);
}

static size_t encoded_size(uint32_t character)
{
	return 1u + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
}

/* C0 and C1 controls, line separators, and the marks that reorder text. */
static bool is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

uint32_t utf8_next(const char **text)
{
	const unsigned char *bytes = (const unsigned char *)(*text)++;
	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return UNICODE_REPLACEMENT;

	size_t size = 2u + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t character = bytes[0] & (0x7fu >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return UNICODE_REPLACEMENT;
		character = character << 6 | (bytes[i] & 0x3fu);
	}
	if (!is_scalar(character) || encoded_size(character) != size)
		return UNICODE_REPLACEMENT;
	*text += size - 1;
	return character;
}

size_t utf8_write(uint32_t character, char bytes[UTF8_MAX_BYTES])
{
	static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
	if (!is_scalar(character))
		character = UNICODE_REPLACEMENT;
	size_t size = encoded_size(character);
	for (size_t i = size - 1; i > 0; i--, character >>= 6)
		bytes[i] = (char)(0x80 | (character & 0x3f));
	bytes[0] = (char)(lead[size] | character);
	return size;
}

bool utf8_is_valid(const char *text)
{
	while (*text) {
		const char *start = text;
		if (utf8_next(&text) == UNICODE_REPLACEMENT && text == start + 1)
			return false;
	}
	return true;
}

static char *rewritten(const char *text, bool hide_controls)
{
	char *copy = xcalloc(strlen(text) + 1, encoded_size(UNICODE_REPLACEMENT));
	for (char *end = copy; *text;) {
		uint32_t character = utf8_next(&text);
		end += utf8_write(hide_controls && is_control(character) ? '?' : character, end);
	}
	return copy;
}

char *utf8_repaired(const char *text)
{
	return rewritten(text, false);
}

char *utf8_printable(const char *text)
{
	return rewritten(text, true);
}
