#include "runtime/python/repr_scalars.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Counted from the end of PyObject. */
enum { SIZE_AT = 0, DIGITS_AT = 8, BYTEARRAY_START_AT = 24 };

/* From 3.12, the size of an int has the sign in its low bits. */
enum { TAGGED_SIZE_MINOR = 12, SIZE_SHIFT = 3, SIGN_MASK = 3, SIGN_NEGATIVE = 2 };
enum { DIGIT_BITS = 30, DIGIT_LIMIT = 512, BILLION = 1000000000 };

enum { DOUBLE_TEXT_SIZE = 32, UNICODE_LAST = 0x10ffff };

void repr_put(struct repr_line *line, const char *text)
{
	while (*text && !line->is_cut) {
		line->is_cut = line->characters++ == REPR_CHARACTERS;
		const char *ellipsis = REPR_ELLIPSIS;
		line->size += utf8_write(utf8_next(line->is_cut ? &ellipsis : &text),
					 line->text + line->size);
	}
}

void repr_printf(struct repr_line *line, const char *format, ...)
{
	char text[sizeof line->text];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	repr_put(line, text);
}

static uint64_t body_of(struct python_memory target, uint64_t object)
{
	return object + (uint64_t)target.layout->at.object_size;
}

static bool read_int_size(struct python_memory target, uint64_t object, uint64_t *digits,
			  bool *negative)
{
	uint64_t size;
	if (!memory_read(target.memory, body_of(target, object) + SIZE_AT, &size, sizeof size))
		return false;
	bool is_tagged = target.layout->minor >= TAGGED_SIZE_MINOR;
	*negative = is_tagged ? (size & SIGN_MASK) == SIGN_NEGATIVE : (int64_t)size < 0;
	*digits = is_tagged ? size >> SIZE_SHIFT : *negative ? -size : size;
	return *digits <= INT32_MAX;
}

bool repr_bool(struct repr_line *line, struct python_memory target, uint64_t object)
{
	uint64_t count;
	bool negative;
	if (!read_int_size(target, object, &count, &negative) || count > 1)
		return false;
	repr_put(line, count ? "True" : "False");
	return true;
}

/* It uses up the digits, which start with the least significant. */
static void put_decimal(struct repr_line *line, uint32_t *digits, size_t count)
{
	uint32_t groups[2 * DIGIT_LIMIT]; /* of nine decimal digits */
	size_t group_count = 0;
	do {
		uint64_t rest = 0;
		for (size_t i = count; i-- > 0;) {
			rest = rest << DIGIT_BITS | digits[i];
			digits[i] = (uint32_t)(rest / BILLION);
			rest %= BILLION;
		}
		groups[group_count++] = (uint32_t)rest;
		while (count > 0 && digits[count - 1] == 0)
			count--;
	} while (count > 0);
	repr_printf(line, "%" PRIu32, groups[--group_count]);
	while (group_count > 0)
		repr_printf(line, "%09" PRIu32, groups[--group_count]);
}

bool repr_int(struct repr_line *line, struct python_memory target, uint64_t object)
{
	uint64_t count;
	bool negative;
	if (!read_int_size(target, object, &count, &negative))
		return false;
	uint32_t digits[DIGIT_LIMIT];
	size_t kept = MIN(count, DIGIT_LIMIT); /* the most significant */
	uint64_t address = body_of(target, object) + DIGITS_AT + (count - kept) * sizeof *digits;
	if (!memory_read(target.memory, address, digits, kept * sizeof *digits) ||
	    (kept > 0 && digits[kept - 1] == 0))
		return false;
	for (size_t i = 0; i < kept; i++)
		if (digits[i] >> DIGIT_BITS)
			return false;
	if (kept < count) {
		uint64_t bits =
			(count - 1) * DIGIT_BITS + 32 - __builtin_clz(digits[DIGIT_LIMIT - 1]);
		repr_printf(line, "<%sint of %" PRIu64 " bits>", negative ? "negative " : "", bits);
		return true;
	}
	repr_put(line, negative ? "-" : "");
	put_decimal(line, digits, kept);
	return true;
}

/* Writes the fewest digits that give the number back. Returns how many follow the point. */
static int format_shortest(char text[DOUBLE_TEXT_SIZE], double number)
{
	for (int decimals = 0;; decimals++) {
		snprintf(text, DOUBLE_TEXT_SIZE, "%.*e", decimals, number);
		/* At a power of two, doubles lie closer together below than above. */
		char *last = strchr(text, 'e') - 1;
		if (strtod(text, NULL) < number && *last != '9')
			++*last;
		if (strtod(text, NULL) == number || decimals == DBL_DECIMAL_DIG - 1)
			return decimals;
	}
}

/* `whole` follows a whole number. */
static void put_double(struct repr_line *line, double number, const char *plus, const char *whole)
{
	repr_put(line, signbit(number) && !isnan(number) ? "-" : plus);
	number = fabs(number);
	if (!isfinite(number)) {
		repr_put(line, isnan(number) ? "nan" : "inf");
		return;
	}
	char text[DOUBLE_TEXT_SIZE];
	int decimals = format_shortest(text, number);
	int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
	if (exponent < -4 || exponent >= 16)
		repr_put(line, text);
	else if (decimals > exponent)
		repr_printf(line, "%.*f", decimals - exponent, number);
	else
		repr_printf(line, "%.0f%s", number, whole);
}

bool repr_float(struct repr_line *line, struct python_memory target, uint64_t object)
{
	double number;
	if (!memory_read(target.memory, body_of(target, object), &number, sizeof number))
		return false;
	put_double(line, number, "", ".0");
	return true;
}

bool repr_complex(struct repr_line *line, struct python_memory target, uint64_t object)
{
	struct {
		double real, imaginary;
	} number;
	if (!memory_read(target.memory, body_of(target, object), &number, sizeof number))
		return false;
	bool has_real = number.real != 0 || signbit(number.real);
	if (has_real) {
		repr_put(line, "(");
		put_double(line, number.real, "", "");
	}
	put_double(line, number.imaginary, has_real ? "+" : "", "");
	repr_put(line, has_real ? "j)" : "j");
	return true;
}

/* As str.isprintable(), except that an unassigned character counts as printable. */
static bool is_printable(uint32_t character)
{
	static const uint32_t unprintable[][2] = {
		{0, 0x1f},	    {0x7f, 0xa0},	{0xad, 0xad},
		{0x600, 0x605},	    {0x61c, 0x61c},	{0x6dd, 0x6dd},
		{0x70f, 0x70f},	    {0x890, 0x891},	{0x8e2, 0x8e2},
		{0x1680, 0x1680},   {0x180e, 0x180e},	{0x2000, 0x200f},
		{0x2028, 0x202f},   {0x205f, 0x206f},	{0x3000, 0x3000},
		{0xd800, 0xf8ff},   {0xfdd0, 0xfdef},	{0xfeff, 0xfeff},
		{0xfff0, 0xfffb},   {0xfffe, 0xffff},	{0x110bd, 0x110bd},
		{0x110cd, 0x110cd}, {0x13430, 0x1343f}, {0x1bca0, 0x1bca3},
		{0x1d173, 0x1d17a}, {0x40000, 0xe00ff}, {0xe01f0, UNICODE_LAST},
	};
	for (size_t i = 0; i < COUNT_OF(unprintable); i++)
		if (character >= unprintable[i][0] && character <= unprintable[i][1])
			return false;
	return true;
}

/* As much of a string as a line can show, and one more. */
struct characters {
	uint32_t items[REPR_CHARACTERS + 1];
	size_t count;
	bool are_bytes;
};

static bool read_characters(struct python_memory target, struct python_contents contents,
			    struct characters *characters)
{
	uint8_t units[sizeof characters->items];
	characters->count = MIN(contents.length, COUNT_OF(characters->items));
	if (!memory_read(target.memory, contents.address, units, characters->count * contents.unit))
		return false;
	for (size_t i = 0; i < characters->count; i++) {
		characters->items[i] = 0;
		memcpy(&characters->items[i], units + i * contents.unit, contents.unit);
		if (characters->items[i] > UNICODE_LAST)
			return false;
	}
	return true;
}

static bool contains(const struct characters *characters, uint32_t character)
{
	for (size_t i = 0; i < characters->count; i++)
		if (characters->items[i] == character)
			return true;
	return false;
}

static void put_escaped(struct repr_line *line, const struct characters *characters, char quote)
{
	for (size_t i = 0; i < characters->count; i++) {
		uint32_t character = characters->items[i];
		char bytes[UTF8_MAX_BYTES + 1] = {0};
		if (character == '\t' || character == '\n' || character == '\r')
			repr_put(line, character == '\t'   ? "\\t"
				       : character == '\n' ? "\\n"
							   : "\\r");
		else if (character == '\\' || character == (uint32_t)quote)
			repr_printf(line, "\\%c", (char)character);
		else if (is_printable(character) && (character < 0x80 || !characters->are_bytes) &&
			 utf8_write(character, bytes))
			repr_put(line, bytes);
		else if (character <= UINT8_MAX)
			repr_printf(line, "\\x%02" PRIx32, character);
		else
			repr_printf(line,
				    character <= UINT16_MAX ? "\\u%04" PRIx32 : "\\U%08" PRIx32,
				    character);
	}
}

static char quote_for(const struct characters *characters)
{
	return contains(characters, '\'') && !contains(characters, '"') ? '"' : '\'';
}

static void put_quoted(struct repr_line *line, const struct characters *characters)
{
	char quote = quote_for(characters);
	repr_printf(line, "%s%c", characters->are_bytes ? "b" : "", quote);
	put_escaped(line, characters, quote);
	repr_printf(line, "%c", quote);
}

static bool read_str(struct python_memory target, uint64_t object, struct characters *characters)
{
	struct python_contents contents;
	characters->are_bytes = false;
	return python_locate_string(target, object, &contents) &&
	       read_characters(target, contents, characters);
}

bool repr_str(struct repr_line *line, struct python_memory target, uint64_t object)
{
	struct characters characters;
	if (!read_str(target, object, &characters))
		return false;
	put_quoted(line, &characters);
	return true;
}

bool repr_name(struct repr_line *line, struct python_memory target, uint64_t object)
{
	struct characters characters;
	if (!read_str(target, object, &characters))
		return false;
	put_escaped(line, &characters, '\\');
	return true;
}

bool repr_bytes(struct repr_line *line, struct python_memory target, uint64_t object)
{
	struct python_contents contents;
	struct characters characters = {.are_bytes = true};
	if (!python_locate_bytes(target, object, &contents) ||
	    !read_characters(target, contents, &characters))
		return false;
	put_quoted(line, &characters);
	return true;
}

bool repr_bytearray(struct repr_line *line, struct python_memory target, uint64_t object)
{
	struct python_contents contents = {python_read_field(target, object, BYTEARRAY_START_AT),
					   python_read_field(target, object, SIZE_AT), 1};
	struct characters characters = {.are_bytes = true};
	if (!read_characters(target, contents, &characters))
		return false;
	repr_put(line, "bytearray(");
	put_quoted(line, &characters);
	repr_put(line, ")");
	return true;
}
