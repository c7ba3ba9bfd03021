/*
 * A hash table from any bytes to a value of fixed size, kept in order of arrival. Rows are
 * numbered from 1 and are never removed; adding one moves the values, but not the keys.
 */
#pragma once

#include "base/interner.h"

struct table {
	size_t value_size;
	struct interner keys;
	ARRAY(char) values;
};

/* struct table counts = TABLE_OF(uint64_t); */
#define TABLE_OF(value_type) ((struct table){.value_size = sizeof(value_type)})

/* Leaves the table empty and ready for use. */
void table_deinit(struct table *table);

/* Returns the key's row; a new row's value is zero. */
uint32_t table_add(struct table *table, const void *key, size_t size);
/* The same, but returns the value. */
void *table_at(struct table *table, const void *key, size_t size);
/* Returns NULL for a key that was never added. */
void *table_find(const struct table *table, const void *key, size_t size);

static inline uint32_t table_count(const struct table *table)
{
	return interner_count(&table->keys);
}

static inline const void *table_key(const struct table *table, uint32_t row)
{
	return interner_get(&table->keys, row)->bytes;
}

static inline void *table_value(const struct table *table, uint32_t row)
{
	return table->values.items + (row - 1) * table->value_size;
}
