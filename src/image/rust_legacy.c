#include "image/rust_legacy.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/utf8.h"

#include <ctype.h>

#define HEX_DIGITS "0123456789abcdef"

enum { HASH_DIGITS = 16, MAX_CODE_DIGITS = 6 };

/* The character that "$CODE$" at `text` stands for, or 0. */
static uint32_t read_escape(const char *text, size_t *length)
{
	static const struct {
		const char *escape;
		char character;
	} signs[] = {{"$SP$", '@'}, {"$BP$", '*'}, {"$RF$", '&'}, {"$LT$", '<'},
		     {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'}, {"$C$", ','}};
	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		*length = strlen(signs[i].escape);
		if (starts_with(text, signs[i].escape))
			return (uint32_t)signs[i].character;
	}
	if (!starts_with(text, "$u"))
		return 0;
	size_t digits = strspn(text + 2, HEX_DIGITS);
	*length = digits + strlen("$u$");
	return digits <= MAX_CODE_DIGITS && text[2 + digits] == '$'
		       ? (uint32_t)strtoul(text + 2, NULL, 16)
		       : 0;
}

/* Never writes more than it reads. */
static char *unescape(char *to, const char *part, const char *end)
{
	part += starts_with(part, "_$"); /* so that it starts as an identifier does */
	for (size_t length; part < end; part += length) {
		uint32_t character = *part == '$' ? read_escape(part, &length) : 0;
		if (character && length <= (size_t)(end - part)) {
			to += utf8_write(character, to);
		} else {
			length = end - part >= 2 && starts_with(part, "..") ? 2 : 1;
			to = mempcpy(to, length == 2 ? "::" : part, length);
		}
	}
	return to;
}

static bool is_hash_and_end(const char *text)
{
	return starts_with(text, "17h") && strspn(text + 3, HEX_DIGITS) == HASH_DIGITS &&
	       text[3 + HASH_DIGITS] == 'E' && strchr(".@", text[4 + HASH_DIGITS]);
}

char *rust_legacy_name(const char *symbol)
{
	if (!starts_with(symbol, "_ZN") || !strstr(symbol, "17h"))
		return NULL;
	AUTO_FREE char *name = xcalloc(2, strlen(symbol));
	char *to = name, *part = (char *)symbol + strlen("_ZN");
	while (isdigit((unsigned char)*part) && !is_hash_and_end(part)) {
		size_t length = strtoul(part, &part, 10);
		if (length == 0 || strnlen(part, length) < length)
			return NULL;
		to = unescape(stpcpy(to, to > name ? "::" : ""), part, part + length);
		part += length;
	}
	return to > name && is_hash_and_end(part) ? TAKE(name) : NULL;
}
