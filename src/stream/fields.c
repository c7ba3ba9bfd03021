#include "stream/fields.h"

#include "stream/format.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

enum { LONGEST_NUMBER = 32 };

static const char *const type_names[] = {
	[JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
	[JSON_INTEGER] = "a number", [JSON_REAL] = "a number",	[JSON_TRUE] = "a boolean",
	[JSON_FALSE] = "a boolean",  [JSON_NULL] = "null",
};

static void fail(struct fields *fields, const char *remedy, const char *format, va_list arguments)
{
	if (fields->failed)
		return;
	fields->failed = true;
	char cause[sizeof fields->error->message / 2];
	vsnprintf(cause, sizeof cause, format, arguments);
	error_set(fields->error, "%s%s", cause, remedy);
}

bool fields_fail(struct fields *fields, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fail(fields, "; repair the record, or use the original file", format, arguments);
	va_end(arguments);
	return false;
}

bool fields_exceed(struct fields *fields, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fail(fields, BEYOND_LIMIT, format, arguments);
	va_end(arguments);
	return false;
}

static void wrong_type(struct fields *fields, const char *key, const json_t *value, json_type type)
{
	if (value)
		fields_fail(fields, "\"%s\" must be %s, not %s", key, type_names[type],
			    type_names[json_typeof(value)]);
	else
		fields_fail(fields, "\"%s\" is missing", key);
}

static json_t *lookup(const struct fields *fields, const char *key)
{
	json_t *value = json_object_get(fields->object, key);
	return json_is_null(value) ? NULL : value;
}

int64_t checked_number(struct fields *fields, const char *key, const json_t *value, int64_t lowest,
		       int64_t highest)
{
	/* Some tools write 1000 as 1000.0 or 1e3. A double holds every number in range exactly. */
	double number = json_number_value(value);
	if (!json_is_number(value)) {
		wrong_type(fields, key, value, JSON_INTEGER);
		return lowest;
	}
	if (number >= (double)lowest && number <= (double)highest &&
	    number == (double)(int64_t)number)
		return (int64_t)number;

	char text[LONGEST_NUMBER + 1] = "";
	json_dumpb(value, text, LONGEST_NUMBER, JSON_ENCODE_ANY);
	fields_fail(fields, "\"%s\" is %s, but must be a whole number from %" PRId64 " to %" PRId64,
		    key, text, lowest, highest);
	return lowest;
}

int64_t need_number(struct fields *fields, const char *key)
{
	return checked_number(fields, key, json_object_get(fields->object, key), 0, MAX_NUMBER);
}

int32_t need_int32(struct fields *fields, const char *key)
{
	return (int32_t)checked_number(fields, key, json_object_get(fields->object, key), 0,
				       INT32_MAX);
}

uint32_t need_uint32(struct fields *fields, const char *key)
{
	return (uint32_t)checked_number(fields, key, json_object_get(fields->object, key), 0,
					UINT32_MAX);
}

uint64_t need_summed(struct fields *fields, const char *key, uint64_t *sum, int64_t limit)
{
	uint64_t amount = (uint64_t)need_number(fields, key);
	*sum += amount;
	if (*sum > (uint64_t)limit)
		fields_fail(fields, "\"%s\" is too large: the run's total overflows", key);
	return amount;
}

static json_t *need_typed(struct fields *fields, const char *key, json_type type)
{
	json_t *value = json_object_get(fields->object, key);
	if (value && json_typeof(value) == type)
		return value;
	wrong_type(fields, key, value, type);
	return NULL;
}

static const char *checked_text(struct fields *fields, const char *key, const json_t *value)
{
	if (json_string_length(value) <= MAX_TEXT_BYTES)
		return json_string_value(value);
	fields_exceed(fields, "\"%s\" is longer than %d KiB", key, MAX_TEXT_BYTES >> 10);
	return "";
}

const char *need_text(struct fields *fields, const char *key)
{
	return checked_text(fields, key, need_typed(fields, key, JSON_STRING)) ?: "";
}

json_t *need_array(struct fields *fields, const char *key)
{
	return need_typed(fields, key, JSON_ARRAY);
}

int64_t get_number(struct fields *fields, const char *key, int64_t otherwise)
{
	const json_t *value = lookup(fields, key);
	return value ? checked_number(fields, key, value, 0, MAX_NUMBER) : otherwise;
}

int32_t get_int32(struct fields *fields, const char *key, int32_t otherwise)
{
	const json_t *value = lookup(fields, key);
	int64_t number = value ? checked_number(fields, key, value, -1, INT32_MAX) : -1;
	return number < 0 ? otherwise : (int32_t)number;
}

bool get_flag(struct fields *fields, const char *key)
{
	const json_t *value = lookup(fields, key);
	if (value && !json_is_boolean(value))
		wrong_type(fields, key, value, JSON_TRUE);
	return json_is_true(value);
}

json_t *get_typed(struct fields *fields, const char *key, json_type type)
{
	return lookup(fields, key) ? need_typed(fields, key, type) : NULL;
}

const char *get_text(struct fields *fields, const char *key)
{
	return checked_text(fields, key, get_typed(fields, key, JSON_STRING));
}

uint64_t parse_address(struct fields *fields, const char *key, const char *text)
{
	char *end;
	uint64_t address = strtoull(text, &end, 16);
	if (*end || end == text)
		fields_fail(fields, "\"%s\" must be hexadecimal", key);
	return address;
}

uint64_t need_address(struct fields *fields, const char *key)
{
	return parse_address(fields, key, need_text(fields, key));
}

uint64_t get_address(struct fields *fields, const char *key)
{
	return parse_address(fields, key, get_text(fields, key) ?: "0");
}
