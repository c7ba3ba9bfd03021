#include "image/go_table.h"

#include "base/alloc.h"
#include "image/function_name.h"

#include <limits.h>

enum {
	WORD = sizeof(uint64_t),
	MODULE_TEXT_WORD = 22, /* in the runtime's moduledata */
	INLINE_INDEX_VALUES = 2,
	INLINE_TREE_DATA = 3,
	MAX_VALUE_BYTES = 1 << 20,
	FIRST_DATA_WORD = 30, /* it is 38 in 1.18, 40 from 1.20, and 43 in 1.27 */
	LAST_DATA_WORD = 63,
	TREES_CHECKED = 32,
};

/* What differs between versions of the runtime's _func and inlinedCall. */
struct go_layout {
	uint32_t magic;
	uint8_t record_size; /* it ends with the id, flags, padding and a count of data offsets */
	uint8_t call_size;
	uint8_t call_id_offset;
	uint8_t call_name_offset; /* the offset of the call in its function follows */
};

static const struct go_layout layouts[] = {
	{0xfffffff0, 40, 20, 2, 12}, /* 1.18 */
	{0xfffffff1, 44, 16, 0, 4},  /* 1.20 */
};

struct pclntab_header {
	uint32_t magic;
	uint16_t zero;
	uint8_t instruction_size;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	uint64_t text; /* left zero from 1.26 */
	uint64_t function_names, unit_files, file_names, values, functions;
};

/* The start of the runtime's moduledata. */
struct module_data {
	uint64_t words[LAST_DATA_WORD + 1];
};

struct index_entry {
	uint32_t entry;
	uint32_t record;
};

/* The start of a function's record. Offsets into `values` and `function_data` follow it. */
struct func_record {
	uint32_t entry, name, argument_size, defer_return;
	uint32_t frame_sizes, files, lines, value_count, unit;
};

static const struct go_layout *layout_of(const struct pclntab_header *header)
{
	if (header->zero != 0 || header->pointer_size != WORD || header->instruction_size == 0 ||
	    header->function_names < sizeof *header || header->functions <= header->function_names)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].magic == header->magic)
			return &layouts[i];
	return NULL;
}

static uint64_t find_header(const struct elf_view *file)
{
	const struct elf_section *section =
		elf_view_section(file, ".gopclntab")
			?: elf_view_section(file, ".data.rel.ro.gopclntab");
	if (section)
		return section->header.sh_addr;

	/* An external linker merges a position-independent program's table with other data. */
	section = elf_view_section(file, ".data.rel.ro");
	if (!section || !elf_view_section(file, ".go.buildinfo"))
		return 0;
	for (size_t offset = 0; offset < section->bytes.size; offset += WORD) {
		struct pclntab_header header =
			BYTES_GET(struct pclntab_header, section->bytes, offset);
		if (layout_of(&header))
			return section->header.sh_addr + offset;
	}
	return 0;
}

/* Where a pointer has a relocation, some linkers leave it zero in the file, and some wrong. */
static struct module_data read_module(const struct elf_view *file, uint64_t address)
{
	struct module_data module;
	for (size_t i = 0; i < COUNT_OF(module.words); i++)
		module.words[i] = BYTES_GET(uint64_t, elf_view_bytes_at(file, address), i * WORD);

	struct bytes relocations = elf_view_section_bytes(file, ".rela.dyn");
	if (relocations.size == 0)
		relocations = elf_view_section_bytes(file, ".rela");
	for (size_t offset = 0; offset < relocations.size; offset += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation = BYTES_GET(Elf64_Rela, relocations, offset);
		uint64_t word = (relocation.r_offset - address) / WORD;
		if (word < COUNT_OF(module.words) && relocation.r_addend != 0)
			module.words[word] = (uint64_t)relocation.r_addend;
	}
	return module;
}

/* The runtime's moduledata starts with pointers to the header and to the function names. */
static uint64_t find_module(const struct elf_view *file, uint64_t header, uint64_t names)
{
	const struct elf_section *data = elf_view_section(file, ".go.module");
	if (data)
		return data->header.sh_addr;

	data = elf_view_section(file, ".noptrdata");
	for (size_t offset = 0; data && offset < data->bytes.size; offset += WORD)
		if (BYTES_GET(uint64_t, data->bytes, offset) == header &&
		    BYTES_GET(uint64_t, data->bytes, offset + WORD) == names)
			return data->header.sh_addr + offset;

	struct bytes relocations = elf_view_section_bytes(file, ".rela.dyn");
	for (size_t offset = 0; offset < relocations.size; offset += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation = BYTES_GET(Elf64_Rela, relocations, offset);
		if ((uint64_t)relocation.r_addend == names)
			return relocation.r_offset - WORD;
	}
	return 0;
}

static struct index_entry index_entry(const struct go_table *table, uint64_t index)
{
	return BYTES_GET(struct index_entry, table->functions, index * sizeof(struct index_entry));
}

static struct go_function function_at(const struct go_table *table, uint64_t index)
{
	struct bytes record = bytes_from(table->functions, index_entry(table, index).record);
	return (struct go_function){
		.entry = table->text + index_entry(table, index).entry,
		.end = table->text + index_entry(table, index + 1).entry,
		.id = BYTES_GET(uint8_t, record, table->layout->record_size - 4),
		.flags = BYTES_GET(uint8_t, record, table->layout->record_size - 3),
		.record = record,
	};
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	/* One entry more than there are functions gives the end of the last. */
	uint64_t offset = address - table->text, low = 0, high = table->function_count;
	if (high == 0 || offset < index_entry(table, low).entry ||
	    offset >= index_entry(table, high).entry)
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (index_entry(table, middle).entry <= offset)
			low = middle;
		else
			high = middle;
	}
	*function = function_at(table, low);
	return true;
}

static uint32_t take_varint(struct bytes *bytes)
{
	uint32_t value = 0;
	for (int shift = 0; shift < 32; shift += 7) {
		uint8_t byte = BYTES_GET(uint8_t, *bytes, 0);
		*bytes = bytes_from(*bytes, 1);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* A pc-value table is a list of pairs: a zigzag-encoded delta and an instruction count. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t list, uint64_t address)
{
	struct bytes pairs = bytes_slice(table->values, list, list ? MAX_VALUE_BYTES : 0);
	uint32_t value = (uint32_t)-1;
	for (uint64_t end = function->entry; pairs.size > 0;) {
		uint32_t change = take_varint(&pairs);
		if (change == 0 && end != function->entry)
			break;
		value += -(change & 1) ^ change >> 1;
		end += (uint64_t)take_varint(&pairs) * table->instruction_size;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

static struct func_record record_of(const struct go_function *function)
{
	return BYTES_GET(struct func_record, function->record, 0);
}

int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
			    uint64_t address)
{
	return value_at(table, function, record_of(function).frame_sizes, address);
}

static uint32_t offset_at(struct bytes offsets, uint64_t index)
{
	return BYTES_GET(uint32_t, offsets, index * sizeof(uint32_t));
}

static const char *name_at(const struct go_table *table, uint32_t offset)
{
	bool starts_a_name = BYTES_GET(char, table->function_names, offset - UINT64_C(1)) == '\0';
	return starts_a_name ? bytes_string(table->function_names, offset) : NULL;
}

const char *go_table_name(const struct go_table *table, const struct go_function *function)
{
	return name_at(table, record_of(function).name);
}

bool go_name_is(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);
	return name && strncmp(name, wanted, length) == 0 &&
	       (name[length] == '\0' || strcmp(name + length, ".abi0") == 0);
}

bool go_table_find_named(const struct go_table *table, const char *name,
			 struct go_function *function)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		*function = function_at(table, i);
		if (go_name_is(go_table_name(table, function), name))
			return true;
	}
	return false;
}

/* Its offset in the function data, or UINT32_MAX if nothing is inlined. */
static uint32_t inline_tree_of(const struct go_table *table, const struct go_function *function)
{
	uint8_t record_size = table->layout->record_size;
	uint64_t value_count = record_of(function).value_count;
	uint8_t data_count = BYTES_GET(uint8_t, function->record, record_size - 1);
	if (value_count <= INLINE_INDEX_VALUES || data_count <= INLINE_TREE_DATA)
		return UINT32_MAX;
	return offset_at(bytes_from(function->record, record_size), value_count + INLINE_TREE_DATA);
}

bool go_table_has_inlined_calls(const struct go_table *table, const struct go_function *function)
{
	return inline_tree_of(table, function) != UINT32_MAX;
}

/* The call at an index of the inline tree. */
static bool inlined_call(const struct go_table *table, const struct go_function *function,
			 uint64_t index, struct go_inlined_call *call)
{
	const struct go_layout *layout = table->layout;
	struct bytes record = bytes_from(table->function_data, inline_tree_of(table, function) +
								       index * layout->call_size);
	struct bytes fields = bytes_from(record, layout->call_name_offset);
	*call = (struct go_inlined_call){
		.name = name_at(table, offset_at(fields, 0)),
		.id = BYTES_GET(uint8_t, record, layout->call_id_offset),
		.address = function->entry + offset_at(fields, 1),
	};
	return fields.size > 0 && call->address < function->end && call->name;
}

/* Negative in the function's own code. */
static int32_t inline_index(const struct go_table *table, const struct go_function *function,
			    uint64_t address)
{
	if (!go_table_has_inlined_calls(table, function))
		return -1;
	struct bytes offsets = bytes_from(function->record, table->layout->record_size);
	return value_at(table, function, offset_at(offsets, INLINE_INDEX_VALUES), address);
}

bool go_table_inlined_at(const struct go_table *table, const struct go_function *function,
			 uint64_t address, struct go_inlined_call *call)
{
	int32_t index = inline_index(table, function, address);
	return index >= 0 && inlined_call(table, function, (uint64_t)index, call) &&
	       call->address != address;
}

/*
 * True if the first trees start with a call, in its function, of a function's name. Zeros would
 * pass for calls of the first function, so those must be few.
 */
static bool has_inline_trees(const struct go_table *table)
{
	unsigned checked = 0, zeros = 0;
	for (uint64_t i = 0; i < table->function_count && checked < TREES_CHECKED; i++) {
		struct go_function function = function_at(table, i);
		if (!go_table_has_inlined_calls(table, &function))
			continue;
		struct go_inlined_call call;
		if (!inlined_call(table, &function, 0, &call))
			return false;
		zeros += call.name == (const char *)table->function_names.data;
		checked++;
	}
	return zeros <= checked / 4;
}

/* moduledata's gofunc moves between versions that have one magic, so each word is tried. */
static bool find_function_data(struct go_table *table, const struct elf_view *file,
			       const struct module_data *module)
{
	for (uint64_t word = FIRST_DATA_WORD; word <= LAST_DATA_WORD; word++) {
		table->function_data = elf_view_bytes_at(file, module->words[word]);
		if (has_inline_trees(table))
			return true;
	}
	table->function_data = (struct bytes){0};
	return false;
}

bool go_table_init(struct go_table *table, const struct elf_view *file)
{
	*table = (struct go_table){0};
	uint64_t address = find_header(file);
	struct bytes bytes = elf_view_bytes_at(file, address);
	struct pclntab_header header = BYTES_GET(struct pclntab_header, bytes, 0);
	const struct go_layout *layout = layout_of(&header);
	uint64_t module_address =
		layout ? find_module(file, address, address + header.function_names) : 0;
	if (module_address == 0)
		return false;

	struct module_data module = read_module(file, module_address);
	struct bytes functions = bytes_from(bytes, header.functions);
	*table = (struct go_table){
		.layout = layout,
		.text = module.words[MODULE_TEXT_WORD],
		.function_count =
			MIN(header.function_count, functions.size / sizeof(struct index_entry)),
		.instruction_size = header.instruction_size,
		.functions = functions,
		.function_names = bytes_from(bytes, header.function_names),
		.unit_files = bytes_from(bytes, header.unit_files),
		.file_names = bytes_from(bytes, header.file_names),
		.values = bytes_from(bytes, header.values),
	};
	table->lacks_inline_trees = !find_function_data(table, file, &module);
	return true;
}

static void add_location(const struct go_table *table, const struct go_function *function,
			 const char *name, uint64_t address, struct locations *locations)
{
	struct func_record record = record_of(function);
	int64_t file = value_at(table, function, record.files, address);
	const char *path = file < 0
				   ? NULL
				   : bytes_string(table->file_names,
						  offset_at(table->unit_files, record.unit + file));
	locations_add(locations, xstrndup(name, MAX_NAME_LENGTH),
		      path ? xstrndup(path, PATH_MAX) : NULL,
		      value_at(table, function, record.lines, address), 0);
}

bool go_table_describe(const struct go_table *table, uint64_t address, struct locations *locations)
{
	struct go_function function;
	if (!go_table_find(table, address, &function))
		return false;
	const char *name = go_table_name(table, &function);
	if (!name)
		return false;
	struct go_inlined_call call;
	while (locations->list.count < MAX_LOCATIONS - 1 &&
	       go_table_inlined_at(table, &function, address, &call)) {
		add_location(table, &function, call.name, address, locations);
		address = call.address;
	}
	/* The line of a call that was inlined must not go to the function that holds it. */
	if (table->lacks_inline_trees && inline_index(table, &function, address) >= 0)
		locations_add(locations, xstrndup(name, MAX_NAME_LENGTH), NULL, 0, 0);
	else
		add_location(table, &function, name, address, locations);
	return true;
}
