#include "export/html/columns.h"

enum { DIGIT_BITS = 5, MORE_DIGITS = 1 << DIGIT_BITS, FIRST_DIGIT = '?' };

static void append(struct packed_column *column, int64_t value)
{
	uint64_t difference = (uint64_t)value - (uint64_t)column->previous;
	uint64_t rest = value < column->previous ? ~(difference << 1) : difference << 1;
	column->previous = value;

	for (; rest >= MORE_DIGITS; rest >>= DIGIT_BITS)
		array_push(&column->digits, (char)(FIRST_DIGIT + MORE_DIGITS + rest % MORE_DIGITS));
	array_push(&column->digits, (char)(FIRST_DIGIT + rest));
}

void packed_table_add_row(struct packed_table *table, const int64_t values[MAX_COLUMNS])
{
	for (size_t i = 0; table->names[i]; i++)
		append(&table->columns[i], values[i]);
}

json_t *packed_table_finish(struct packed_table *table)
{
	json_t *object = json_object();
	for (size_t i = 0; table->names[i]; i++) {
		struct packed_column *column = &table->columns[i];
		array_push(&column->digits, '\0');
		json_object_set_new(object, table->names[i],
				    json_string_nocheck(column->digits.items));
		array_deinit(&column->digits);
	}
	return object;
}
