/*
 * Large JSON documents are written a piece at a time, so that no tree of the whole is built and
 * a piece that repeats is encoded once. Each of these takes over its value.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

void put_json(FILE *file, json_t *value);
/* An object's members, or an array's items, without the brackets. */
void put_json_inside(FILE *file, json_t *value);
/* The same as a new string. */
char *json_inside(json_t *value);

/* Writes a comma before every item of a list but the one at index 0. */
static inline void put_comma(FILE *file, size_t index)
{
	if (index > 0)
		fputc_unlocked(',', file);
}

/* A number as the item at that index of a list. Lists of these are most of a document. */
void put_number(FILE *file, size_t index, uint64_t number);
