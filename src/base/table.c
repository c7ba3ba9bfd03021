#include "base/table.h"

void table_deinit(struct table *table)
{
	interner_deinit(&table->keys);
	array_deinit(&table->values);
}

uint32_t table_add(struct table *table, const void *key, size_t size)
{
	uint32_t row = interner_add(&table->keys, key, size);
	if (row * table->value_size > table->values.count)
		array_extend(&table->values, row * table->value_size);
	return row;
}

void *table_at(struct table *table, const void *key, size_t size)
{
	return table_value(table, table_add(table, key, size));
}

void *table_find(const struct table *table, const void *key, size_t size)
{
	uint32_t row = interner_find(&table->keys, key, size);
	return row ? table_value(table, row) : NULL;
}
