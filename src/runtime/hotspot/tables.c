#include "runtime/hotspot/tables.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/file_bytes.h"
#include "runtime/words.h"

#include <stdarg.h>

enum { MOST_COLUMNS = 6, MOST_ROWS = 4096, MOST_ROW_BYTES = 128, MOST_NAME_BYTES = 192 };

/* In the order in which they are read: a field's size is that of its type. */
enum { TYPES, FIELDS, INT_CONSTANTS, LONG_CONSTANTS, TABLE_COUNT };
enum { NAME, VALUE, MEMBER, MEMBER_TYPE, IS_STATIC, STATIC_ADDRESS };

static const struct {
	const char *name;
	const char *columns[MOST_COLUMNS];
} table_names[TABLE_COUNT] = {
	[TYPES] = {"Type", {"TypeName", "Size"}},
	[FIELDS] = {"Struct",
		    {"TypeName", "Offset", "FieldName", "TypeString", "IsStatic", "Address"}},
	[INT_CONSTANTS] = {"IntConstant", {"Name", "Value"}},
	[LONG_CONSTANTS] = {"LongConstant", {"Name", "Value"}},
};

/* First the addresses of these variables in the image, and then their values. */
struct hotspot_table_shape {
	uint64_t rows, stride, columns[MOST_COLUMNS];
};

struct hotspot_exports {
	struct hotspot_table_shape tables[TABLE_COUNT];
};

static bool find_export(struct image *image, const char *table, const char *infix,
			const char *suffix, uint64_t *address)
{
	char name[MOST_NAME_BYTES];
	snprintf(name, sizeof name, "gHotSpotVM%s%s%s%s", table, infix ? "Entry" : "", infix ?: "",
		 suffix);
	return image_find_symbol(image, name, address, NULL);
}

struct hotspot_exports *hotspot_exports_find(struct image *image)
{
	struct hotspot_exports found = {0};
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		const char *name = table_names[i].name;
		const char *const *columns = table_names[i].columns;
		struct hotspot_table_shape *table = &found.tables[i];
		if (!find_export(image, name, NULL, "s", &table->rows) ||
		    !find_export(image, name, "Array", "Stride", &table->stride))
			return NULL;
		for (size_t j = 0; j < MOST_COLUMNS && columns[j]; j++)
			if (!find_export(image, name, columns[j], "Offset", &table->columns[j]))
				return NULL;
	}
	return xduplicate(&found, sizeof found);
}

const char *hotspot_literal(const struct runtime *runtime, uint64_t address)
{
	return bytes_string(file_bytes_at(runtime->image, address - runtime->bias), 0) ?: "";
}

static void PRINTF_LIKE(3)
	add(struct hotspot_tables *tables, struct hotspot_field field, const char *format, ...)
{
	char name[MOST_NAME_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(name, sizeof name, format, arguments);
	va_end(arguments);
	*(struct hotspot_field *)table_at(&tables->by_name, name, strlen(name)) = field;
}

/* Pointers, and members of private types, have none that is listed. */
static uint8_t size_of_type(const struct hotspot_tables *tables, const char *type)
{
	char name[MOST_NAME_BYTES];
	snprintf(name, sizeof name, "sizeof %s",
		 type + (starts_with(type, "const ") ? strlen("const ") : 0));
	uint64_t size = hotspot_tables_find(tables, name).offset;
	return size > 0 && size < sizeof size ? (uint8_t)size : sizeof size;
}

static void add_row(struct hotspot_tables *tables, const struct runtime *runtime, size_t table,
		    const uint64_t cells[])
{
	const char *name = hotspot_literal(runtime, cells[NAME]);
	struct hotspot_field field = {cells[VALUE], sizeof(uint64_t), false};
	if (table != FIELDS) {
		if (table == INT_CONSTANTS)
			field.offset = (uint64_t)(int32_t)field.offset;
		add(tables, field, table == TYPES ? "sizeof %s" : "%s", name);
		return;
	}
	const char *type = hotspot_literal(runtime, cells[MEMBER_TYPE]);
	if ((uint32_t)cells[IS_STATIC])
		field.offset = cells[STATIC_ADDRESS];
	field.size = size_of_type(tables, type);
	field.is_handle = strcmp(type, "OopHandle") == 0;
	add(tables, field, "%s::%s", name, hotspot_literal(runtime, cells[MEMBER]));
}

static uint64_t read_export(const struct runtime *runtime, uint64_t address)
{
	return address ? read_word(runtime->memory, address + runtime->bias) : 0;
}

static bool read_table(struct hotspot_tables *tables, const struct runtime *runtime, size_t table,
		       const struct hotspot_table_shape *exported)
{
	struct hotspot_table_shape shape = {
		read_export(runtime, exported->rows), read_export(runtime, exported->stride), {0}};
	if (shape.stride == 0 || shape.stride > MOST_ROW_BYTES)
		return false;
	for (size_t i = 0; i < MOST_COLUMNS; i++)
		shape.columns[i] = read_export(runtime, exported->columns[i]);
	AUTO_FREE uint8_t *buffer = xreallocarray(NULL, MOST_ROWS, shape.stride);
	struct bytes rows = {buffer, memory_read_some(runtime->memory, shape.rows, buffer,
						      MOST_ROWS * shape.stride)};
	for (uint64_t row = 0;; row += shape.stride) {
		uint64_t cells[MOST_COLUMNS];
		for (size_t i = 0; i < MOST_COLUMNS; i++)
			cells[i] = BYTES_GET(uint64_t, bytes_from(rows, row), shape.columns[i]);
		if (!cells[NAME])
			return row > 0;
		add_row(tables, runtime, table, cells);
	}
}

bool hotspot_tables_read(struct hotspot_tables *tables, const struct runtime *runtime,
			 const struct hotspot_exports *exports)
{
	tables->by_name = TABLE_OF(struct hotspot_field);
	/* The library's constructor fills this one in last. */
	if (!read_table(tables, runtime, LONG_CONSTANTS, &exports->tables[LONG_CONSTANTS]))
		return false;
	for (size_t i = 0; i < LONG_CONSTANTS; i++)
		if (!read_table(tables, runtime, i, &exports->tables[i]))
			return false;
	return true;
}

void hotspot_tables_deinit(struct hotspot_tables *tables)
{
	table_deinit(&tables->by_name);
}

struct hotspot_field hotspot_tables_find(const struct hotspot_tables *tables, const char *names)
{
	for (size_t length;; names += length + 1) {
		length = strcspn(names, "|");
		const struct hotspot_field *field = table_find(&tables->by_name, names, length);
		if (field || !names[length])
			return field ? *field : (struct hotspot_field){0};
	}
}
