#include "runtime/utf16.h"

#include "base/alloc.h"
#include "base/utf8.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10 };

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
	return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

static uint32_t unit_at(const void *units, size_t index, bool is_wide)
{
	return is_wide ? ((const uint16_t *)units)[index] : ((const uint8_t *)units)[index];
}

char *utf8_from_units(const void *units, size_t count, bool is_wide)
{
	char *text = xcalloc(count + 1, UTF8_MAX_BYTES), *end = text;
	for (size_t i = 0; i < count; i++) {
		uint32_t character = unit_at(units, i, is_wide);
		if (is_surrogate(character, HIGH_SURROGATE) && i + 1 < count &&
		    is_surrogate(unit_at(units, i + 1, is_wide), LOW_SURROGATE))
			character = 0x10000 + ((character - HIGH_SURROGATE) << SURROGATE_BITS) +
				    (unit_at(units, ++i, is_wide) - LOW_SURROGATE);
		end += utf8_write(character ?: UNICODE_REPLACEMENT, end);
	}
	return xreallocarray(text, (size_t)(end - text) + 1, 1);
}
