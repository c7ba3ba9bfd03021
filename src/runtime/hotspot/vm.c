#include "runtime/hotspot/vm.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/utf16.h"
#include "runtime/words.h"

enum { FIRST_VERSION_WITHOUT_ZERO_BYTES = 20, FIRST_HIGH_BYTE = 192, MOST_NUMBER_BYTES = 5 };
enum { MOST_FLAGS = 4096 };

uint64_t hotspot_read(const struct hotspot_vm *vm, uint64_t base, struct hotspot_field field)
{
	uint64_t value = 0;
	return field.size && memory_read(vm->memory, base + field.offset, &value, field.size)
		       ? value
		       : 0;
}

uint64_t hotspot_read_word(const struct hotspot_vm *vm, uint64_t address)
{
	return address ? read_word(vm->memory, address) : 0;
}

void hotspot_read_each(const struct hotspot_vm *vm, const uint64_t bases[], size_t count,
		       struct hotspot_field field, uint64_t values[])
{
	AUTO_FREE struct memory_range *ranges = xcalloc(count + 1, sizeof *ranges);
	for (size_t i = 0; i < count; i++) {
		ranges[i] = (struct memory_range){bases[i] + field.offset, &values[i], field.size};
		values[i] = 0;
	}
	/* A batch ends at the first that cannot be read. */
	for (size_t done = 0; done < count && field.size; done++)
		done += vm->memory->read(vm->memory, ranges + done, count - done) / field.size;
}

uint64_t hotspot_get(struct bytes object, struct hotspot_field field)
{
	uint64_t value = 0;
	bytes_copy(object, field.offset, &value, field.size);
	return value;
}

uint32_t hotspot_collections(const struct hotspot_vm *vm)
{
	return (uint32_t)hotspot_read(vm, vm->heap, vm->layout.heap.collections);
}

bool hotspot_flag(const struct hotspot_vm *vm, const char *name, bool if_absent)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t count = hotspot_read(vm, 0, layout->global.flag_count);
	uint64_t table = hotspot_read(vm, 0, layout->global.flags);
	size_t size = MIN(count, MOST_FLAGS) * layout->size.flag.offset;
	AUTO_FREE uint8_t *copy = xcalloc(size + 1, 1);
	struct bytes flags = {copy, memory_read_some(vm->memory, table, copy, size)};
	for (; flags.size > 0; flags = bytes_from(flags, layout->size.flag.offset))
		if (strcmp(hotspot_literal(vm->runtime, hotspot_get(flags, layout->flag.name)),
			   name) == 0)
			return hotspot_read(vm, hotspot_get(flags, layout->flag.address),
					    hotspot_integer(0, sizeof(bool)));
	return if_absent;
}

/* Each UTF-16 unit is encoded by itself, and none as a zero byte. Anything else is garbage. */
static char *from_modified_utf8(const uint8_t *bytes, size_t size)
{
	AUTO_FREE uint16_t *units = xcalloc(size, sizeof *units);
	size_t count = 0;
	for (const uint8_t *end = bytes + size; bytes < end; count++) {
		unsigned first = *bytes++;
		int following = first < 0x80 ? 0 : first >> 5 == 6 ? 1 : first >> 4 == 14 ? 2 : -1;
		if (first == 0 || following < 0 || following > end - bytes)
			return NULL;
		units[count] = (uint16_t)(following ? first & 0x3fu >> following : first);
		for (; following > 0; following--, bytes++) {
			if (*bytes >> 6 != 2)
				return NULL;
			units[count] = (uint16_t)(units[count] << 6 | (*bytes & 0x3f));
		}
	}
	return utf8_from_units(units, count, true);
}

static char *read_symbol(const struct hotspot_vm *vm, uint64_t symbol)
{
	size_t length = symbol ? (uint16_t)hotspot_read(vm, symbol, vm->layout.symbol.length) : 0;
	if (length == 0)
		return NULL;
	AUTO_FREE uint8_t *body = xcalloc(length, 1);
	return memory_read(vm->memory, symbol + vm->layout.symbol.body.offset, body, length)
		       ? from_modified_utf8(body, length)
		       : NULL;
}

char *hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	uint64_t slot = pool + vm->layout.size.pool.offset + index * sizeof(uint64_t);
	return index ? read_symbol(vm, hotspot_read_word(vm, slot)) : NULL;
}

char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t klass)
{
	char *name = read_symbol(vm, hotspot_read(vm, klass, vm->layout.klass.name));
	if (!name)
		return NULL;
	/* A hidden class has its address in its name, which would differ from run to run. */
	char *address = strstr(name, "+0x");
	if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

uint32_t hotspot_next_number(const struct hotspot_vm *vm, struct bytes *stream)
{
	uint32_t excluded = vm->version >= FIRST_VERSION_WITHOUT_ZERO_BYTES, number = 0;
	for (unsigned i = 0; i < MOST_NUMBER_BYTES && stream->size > 0; i++) {
		uint32_t byte = stream->data[0];
		*stream = bytes_from(*stream, 1);
		number += (byte - excluded) << 6 * i;
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return number;
}
