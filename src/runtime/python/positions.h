/* A code object's line table, decoded: where in the source each instruction comes from. */
#pragma once

#include "base/array.h"
#include "model/catalog.h"

#include <stdbool.h>
#include <stdint.h>

struct python_position {
	int32_t line;	  /* 0 when there is none */
	int32_t end_line; /* 0 when unknown */
	int32_t column;	  /* or NO_COLUMN */
	int32_t end_column;
};

struct position_range {
	uint32_t end; /* the index of the first instruction after it */
	struct python_position position;
	uint64_t memo; /* see struct stack_frame */
};

typedef ARRAY(struct position_range) position_table;

/* Both append as much as is well formed. The first reads 3.10's format, which has only lines. */
void positions_decode_lines(position_table *table, const uint8_t *bytes, size_t size,
			    int32_t first_line);
void positions_decode_locations(position_table *table, const uint8_t *bytes, size_t size,
				int32_t first_line);

/* NULL if the table does not reach the instruction. */
struct position_range *positions_find(const position_table *table, uint64_t instruction);
