/*
 * Checked access to the keys of an untrusted JSON object. The first fault is kept, and a getter
 * that meets one returns a harmless value, so a caller reads all it needs and then checks once.
 * A key that is null counts as missing.
 */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

struct fields {
	json_t *object;
	struct error *error;
	bool failed;
};

/* Records a fault unless there is one already. Returns false. */
bool fields_fail(struct fields *fields, const char *format, ...) PRINTF_LIKE(2);
/* The same for a limit of stream/format.h. */
bool fields_exceed(struct fields *fields, const char *format, ...) PRINTF_LIKE(2);

/* `value` belongs to `key`, and must be a whole number from `lowest` to `highest`. */
int64_t checked_number(struct fields *fields, const char *key, const json_t *value, int64_t lowest,
		       int64_t highest);

/* Numbers run from 0 to MAX_NUMBER, or to the most that their type holds. */
int64_t need_number(struct fields *fields, const char *key);
int32_t need_int32(struct fields *fields, const char *key);
uint32_t need_uint32(struct fields *fields, const char *key);
const char *need_text(struct fields *fields, const char *key);
json_t *need_array(struct fields *fields, const char *key);
/* Reads an amount and adds it to a sum that must not pass `limit`. */
uint64_t need_summed(struct fields *fields, const char *key, uint64_t *sum, int64_t limit);

int64_t get_number(struct fields *fields, const char *key, int64_t otherwise);
/* Takes -1 for unknown too, as Python has it for lines and columns. */
int32_t get_int32(struct fields *fields, const char *key, int32_t otherwise);
bool get_flag(struct fields *fields, const char *key);
/* These give NULL for a missing key. */
const char *get_text(struct fields *fields, const char *key);
json_t *get_typed(struct fields *fields, const char *key, json_type type);

/* An address is hexadecimal text. get_address gives 0 for a missing key. */
uint64_t parse_address(struct fields *fields, const char *key, const char *text);
uint64_t need_address(struct fields *fields, const char *key);
uint64_t get_address(struct fields *fields, const char *key);
