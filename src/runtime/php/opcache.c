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

/* A setting knows its variable, and the struct of globals that has that. All zeros is none. */
static struct zend_setting_head find_setting(const struct php_engine *engine,
					     const struct memory *memory, const char *name)
{
	uint64_t address = read_word(memory, engine->executor + engine->layout->settings_at);
	struct zend_hash_head table;
	if (!memory_read(memory, address, &table, sizeof table) || table.used > MOST_SETTINGS)
		return (struct zend_setting_head){0};
	AUTO_FREE struct zend_bucket *buckets = xcalloc(table.used + 1, sizeof *buckets);
	memory_read_some(memory, table.buckets, buckets, table.used * sizeof *buckets);
	uint64_t hash = hash_of(name);
	struct zend_setting_head setting;
	for (uint32_t i = 0; i < table.used; i++)
		if (buckets[i].hash == hash &&
		    memory_read(memory, buckets[i].value, &setting, sizeof setting))
			return setting;
	return (struct zend_setting_head){0};
}

/* In zend_accel_globals, `locked` follows `enabled`. zend_jit_globals starts with its `enabled`. */
struct php_opcache php_opcache_find(const struct php_engine *engine, const struct memory *memory)
{
	struct zend_setting_head enable = find_setting(engine, memory, "opcache.enable");
	struct zend_setting_head jit = find_setting(engine, memory, "opcache.jit_buffer_size");
	return (struct php_opcache){
		.lock = enable.globals ? enable.globals + enable.offset + sizeof(bool) : 0,
		.has_jit_buffer = !jit.globals || read_word(memory, jit.globals + jit.offset),
		.is_jit_enabled = !jit.globals || (uint8_t)read_word(memory, jit.globals),
	};
}
