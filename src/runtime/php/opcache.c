#include "runtime/php/opcache.h"

#include "base/alloc.h"
#include "base/cleanup.h"

enum { MOST_SETTINGS = 8192 };

/* As zend_inline_hash_func. */
static uint64_t hash_of(const char *key)
{
	uint64_t hash = 5381;
	for (; *key; key++)
		hash = hash * 33 + (uint8_t)*key;
	return hash | UINT64_C(1) << 63;
}

/* Returns its zend_ini_entry, or 0. */
static uint64_t find_setting(const struct php_engine *engine, const struct memory *memory,
			     const char *name)
{
	uint64_t address = php_read_word(memory, engine->executor + engine->layout->settings_at);
	struct zend_hash_head table;
	if (!memory_read(memory, address, &table, sizeof table) || table.used > MOST_SETTINGS)
		return 0;
	AUTO_FREE struct zend_bucket *buckets = xcalloc(table.used + 1, sizeof *buckets);
	if (!memory_read(memory, table.buckets, buckets, table.used * sizeof *buckets))
		return 0;
	uint64_t hash = hash_of(name);
	for (uint32_t i = 0; i < table.used; i++)
		if (buckets[i].hash == hash)
			return buckets[i].value;
	return 0;
}

/* A setting knows its variable. In zend_accel_globals, `locked` follows `enabled`. */
uint64_t php_find_opcache_lock(const struct php_engine *engine, const struct memory *memory)
{
	uint64_t address = find_setting(engine, memory, "opcache.enable");
	struct zend_setting_head setting;
	if (!address || !memory_read(memory, address, &setting, sizeof setting))
		return 0;
	return setting.globals + setting.offset + sizeof(bool);
}
