/* CPython describes the formats in Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "runtime/python/positions.h"

#include <string.h>

enum { INSTRUCTION_BYTES = 2, NO_LINE_DELTA = -128 };

/* The kinds of location entry. Those below ONE_LINE stay on the line and hold part of a column. */
enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };

enum { ENTRY_START_BIT = 0x80, VARINT_MORE_BIT = 0x40, VARINT_BITS = 6 };

static const struct python_position no_position = {0, 0, NO_COLUMN, NO_COLUMN};

struct line_table_reader {
	const uint8_t *next, *end;
	bool overran;
};

static uint8_t next_byte(struct line_table_reader *reader)
{
	if (reader->next < reader->end)
		return *reader->next++;
	reader->overran = true;
	return 0;
}

static uint32_t next_varint(struct line_table_reader *reader)
{
	uint32_t value = 0;
	for (unsigned shift = 0; shift < 32; shift += VARINT_BITS) {
		uint8_t byte = next_byte(reader);
		value |= (uint32_t)(byte & (VARINT_MORE_BIT - 1)) << shift;
		if (!(byte & VARINT_MORE_BIT))
			break;
	}
	return value;
}

static int64_t next_signed_varint(struct line_table_reader *reader)
{
	uint32_t value = next_varint(reader);
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

static int32_t checked_line(int64_t line)
{
	return line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
}

static int32_t next_long_column(struct line_table_reader *reader)
{
	uint32_t column_from_1 = next_varint(reader);
	return column_from_1 <= INT32_MAX ? (int32_t)column_from_1 - 1 : NO_COLUMN;
}

/* A range with the same position as the last one extends it. */
static void append(position_table *table, uint32_t instructions, struct python_position position)
{
	uint32_t end = instructions;
	if (table->count > 0) {
		const struct position_range *last = &table->items[table->count - 1];
		end += last->end;
		table->count -= !memcmp(&last->position, &position, sizeof position);
	}
	array_push(table, (struct position_range){.end = end, .position = position});
}

void positions_decode_lines(position_table *table, const uint8_t *bytes, size_t size,
			    int32_t first_line)
{
	int64_t line = first_line;
	for (size_t i = 0; i + 1 < size; i += 2) {
		struct python_position position = no_position;
		int delta = bytes[i + 1] < 128 ? bytes[i + 1] : bytes[i + 1] - 256;
		if (delta != NO_LINE_DELTA) {
			line += delta;
			position.line = checked_line(line);
		}
		append(table, bytes[i] / INSTRUCTION_BYTES, position);
	}
}

static struct python_position next_location(struct line_table_reader *reader, int kind,
					    int64_t *line)
{
	struct python_position position = no_position;
	int64_t further_lines = 0;
	if (kind == NO_LOCATION)
		return position;
	if (kind == LONG_FORM) {
		*line += next_signed_varint(reader);
		further_lines = next_varint(reader);
		position.column = next_long_column(reader);
		position.end_column = next_long_column(reader);
	} else if (kind == NO_COLUMNS) {
		*line += next_signed_varint(reader);
	} else if (kind >= ONE_LINE) {
		*line += kind - ONE_LINE;
		position.column = next_byte(reader);
		position.end_column = next_byte(reader);
	} else {
		uint8_t byte = next_byte(reader);
		position.column = kind << 3 | (byte >> 4 & 7);
		position.end_column = position.column + (byte & 15);
	}
	position.line = checked_line(*line);
	position.end_line = checked_line(*line + further_lines);
	return position.line ? position : no_position;
}

void positions_decode_locations(position_table *table, const uint8_t *bytes, size_t size,
				int32_t first_line)
{
	struct line_table_reader reader = {bytes, bytes + size, false};
	int64_t line = first_line;
	for (;;) {
		uint8_t first = next_byte(&reader);
		struct python_position position = next_location(&reader, first >> 3 & 15, &line);
		if (reader.overran || !(first & ENTRY_START_BIT))
			return;
		append(table, (first & 7) + 1, position);
	}
}

struct position_range *positions_find(const position_table *table, uint64_t instruction)
{
	size_t low = 0, high = table->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (table->items[middle].end <= instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low < table->count ? &table->items[low] : NULL;
}
