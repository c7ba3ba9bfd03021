#include "image/dwarf_lines.h"

#include "base/cleanup.h"
#include "image/dwarf_cursor.h"
#include "image/paths.h"

#include <dwarf.h>

enum { MAX_ROWS = 1 << 24, MAX_FILES = 1 << 20, MD5_SIZE = 16 };

struct line_header {
	const struct dwarf_file *file;
	unsigned offset_size;
	unsigned version;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	struct bytes operand_counts; /* of the standard opcodes, from 1 */
	ARRAY(const char *) folders;
};

struct field {
	const char *text;
	uint64_t number;
};

static void line_header_deinit(struct line_header *header)
{
	array_deinit(&header->folders);
}

static bool take_field(const struct line_header *header, struct bytes *rest, uint64_t form,
		       struct field *field)
{
	const struct dwarf_section *strings =
		&header->file->sections[form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR];
	switch (form) {
	case DW_FORM_string:
		field->text = take_string(rest);
		return true;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		field->text = bytes_string(strings->bytes, take_number(rest, header->offset_size));
		return true;
	case DW_FORM_udata:
		field->number = take_unsigned(rest);
		return true;
	case DW_FORM_data1:
	case DW_FORM_data2:
		field->number = take_number(rest, form == DW_FORM_data1 ? 1 : 2);
		return true;
	case DW_FORM_data4:
	case DW_FORM_data8:
		field->number = take_number(rest, form == DW_FORM_data4 ? 4 : 8);
		return true;
	case DW_FORM_data16:
	case DW_FORM_block:
		take_bytes(rest, form == DW_FORM_block ? take_unsigned(rest) : MD5_SIZE);
		return true;
	default:
		return false;
	}
}

static struct line_file file_in(const struct line_header *header, uint64_t folder, const char *name)
{
	bool is_listed = folder < header->folders.count;
	return (struct line_file){is_listed ? header->folders.items[folder] : NULL, name};
}

/* From version 5, a list of folders or files starts with the kinds and forms of its fields. */
static bool take_list(struct line_header *header, struct bytes *rest, struct line_table *files)
{
	uint64_t field_count = take_number(rest, 1);
	struct bytes formats = *rest;
	for (uint64_t i = 0; i < 2 * field_count; i++)
		take_unsigned(rest);
	for (uint64_t left = take_unsigned(rest); left > 0; left--) {
		if (left > MAX_FILES || field_count == 0 || rest->size == 0)
			return false;
		struct field path = {0}, folder = {0}, other;
		struct bytes format = formats;
		for (uint64_t i = 0; i < field_count; i++) {
			uint64_t kind = take_unsigned(&format);
			struct field *field = kind == DW_LNCT_path		? &path
					      : kind == DW_LNCT_directory_index ? &folder
										: &other;
			if (!take_field(header, rest, take_unsigned(&format), field))
				return false;
		}
		if (files)
			array_push(&files->files, file_in(header, folder.number, path.text));
		else
			array_push(&header->folders, path.text);
	}
	return true;
}

/* Before version 5, both lists count from 1. */
static void take_old_lists(struct line_header *header, struct bytes *rest, struct line_table *table)
{
	const char *name;
	array_push(&header->folders, NULL);
	while (header->folders.count < MAX_FILES && (name = take_string(rest)))
		array_push(&header->folders, name);
	array_push(&table->files, (struct line_file){0});
	while (table->files.count < MAX_FILES && (name = take_string(rest))) {
		array_push(&table->files, file_in(header, take_unsigned(rest), name));
		take_unsigned(rest); /* its time and size */
		take_unsigned(rest);
	}
}

static bool take_header(struct line_header *header, struct bytes *unit, struct line_table *table)
{
	header->version = (unsigned)take_number(unit, 2);
	take_bytes(unit, header->version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
	struct bytes rest = take_bytes(unit, take_number(unit, header->offset_size));
	header->instruction_size = (uint8_t)take_number(&rest, 1);
	take_bytes(&rest, header->version >= 4 ? 2 : 1); /* for VLIW, and for breakpoints */
	header->line_base = (int8_t)take_number(&rest, 1);
	header->line_range = (uint8_t)take_number(&rest, 1);
	header->opcode_base = (uint8_t)take_number(&rest, 1);
	if (header->version < 2 || header->version > 5 || !header->line_range ||
	    !header->opcode_base)
		return false;
	header->operand_counts = take_bytes(&rest, header->opcode_base - 1U);
	if (header->version == 5)
		return take_list(header, &rest, NULL) && take_list(header, &rest, table);
	take_old_lists(header, &rest, table);
	return true;
}

struct line_machine {
	const struct line_header *header;
	struct line_table *table;
	uint64_t code_start;

	uint64_t address;
	struct line_position position;
	uint64_t sequence_start;
	size_t first_row;
};

static void begin_sequence(struct line_machine *machine)
{
	machine->address = 0;
	machine->position = (struct line_position){.file = 1, .line = 1};
	machine->first_row = machine->table->rows.count;
}

static void add_row(struct line_machine *machine)
{
	struct line_table *table = machine->table;
	bool is_first = table->rows.count == machine->first_row;
	if (is_first)
		machine->sequence_start = machine->address;
	uint64_t offset = machine->address - machine->sequence_start;
	uint32_t previous = is_first ? 0 : table->rows.items[table->rows.count - 1].offset;
	if (offset > UINT32_MAX || offset < previous)
		return;
	/* Of several rows at one address, the last describes the instruction. */
	table->rows.count -= !is_first && offset == previous;
	array_push(&table->rows, (struct line_row){(uint32_t)offset, machine->position});
}

static void end_sequence(struct line_machine *machine)
{
	struct line_table *table = machine->table;
	size_t count = table->rows.count - machine->first_row;
	if (count > 0 && machine->sequence_start >= machine->code_start)
		spans_add(&table->sequences, machine->sequence_start, machine->address,
			  (uint64_t)machine->first_row << 32 | count);
	else
		table->rows.count = machine->first_row;
	begin_sequence(machine);
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
	machine->address += instructions * machine->header->instruction_size;
}

static void run_extended(struct line_machine *machine, struct bytes operation)
{
	uint64_t opcode = take_number(&operation, 1);
	if (opcode == DW_LNE_end_sequence)
		end_sequence(machine);
	else if (opcode == DW_LNE_set_address)
		machine->address = take_number(&operation, operation.size);
}

static void run_standard(struct line_machine *machine, unsigned opcode, struct bytes *program)
{
	const struct line_header *header = machine->header;
	switch (opcode) {
	case 0:
		run_extended(machine, take_bytes(program, take_unsigned(program)));
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, take_unsigned(program));
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - header->opcode_base) / header->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += take_number(program, 2);
		break;
	case DW_LNS_advance_line:
		machine->position.line += (uint32_t)take_leb128(program, true);
		break;
	case DW_LNS_set_file:
		machine->position.file = (uint32_t)take_unsigned(program);
		break;
	case DW_LNS_set_column:
		machine->position.column = (uint32_t)take_unsigned(program);
		break;
	default:
		for (int left = BYTES_GET(uint8_t, header->operand_counts, opcode - 1);
		     left > 0 && program->size > 0; left--)
			take_unsigned(program);
	}
}

static void run_program(struct line_machine *machine, struct bytes program)
{
	const struct line_header *header = machine->header;
	begin_sequence(machine);
	while (program.size > 0 && machine->table->rows.count < MAX_ROWS) {
		unsigned opcode = (unsigned)take_number(&program, 1);
		if (opcode < header->opcode_base) {
			run_standard(machine, opcode, &program);
			continue;
		}
		unsigned step = opcode - header->opcode_base;
		advance(machine, step / header->line_range);
		machine->position.line += (uint32_t)header->line_base + step % header->line_range;
		add_row(machine);
	}
}

bool line_table_init(struct line_table *table, struct dwarf_file *file, uint64_t offset,
		     uint64_t code_start)
{
	*table = (struct line_table){0};
	dwarf_section_inflate_unit(&file->sections[DEBUG_LINE], offset);
	struct bytes rest = bytes_from(file->sections[DEBUG_LINE].bytes, offset);
	AUTO(line_header_deinit) struct line_header header = {.file = file};
	struct bytes unit = take_unit(&rest, &header.offset_size);
	if (!take_header(&header, &unit, table))
		return false;
	run_program(
		&(struct line_machine){.header = &header, .table = table, .code_start = code_start},
		unit);
	spans_sort(&table->sequences);
	return true;
}

void line_table_deinit(struct line_table *table)
{
	array_deinit(&table->files);
	array_deinit(&table->rows);
	spans_deinit(&table->sequences);
}

struct line_position line_table_find(const struct line_table *table, uint64_t address)
{
	const struct span *sequence = spans_find(&table->sequences, address);
	if (!sequence)
		return (struct line_position){0};
	const struct line_row *rows = table->rows.items + (sequence->value >> 32);
	size_t low = 0, high = (uint32_t)sequence->value;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		if (rows[middle].offset <= address - sequence->start)
			low = middle;
		else
			high = middle;
	}
	return rows[low].position;
}

/*
 * Whether a relative folder already includes the unit's. Distributions rewrite the top of their
 * build tree to ".", in both.
 */
static bool is_complete(const char *folder, const char *unit_folder)
{
	return strcmp(folder, unit_folder) == 0 ||
	       (starts_with(unit_folder, "./") && starts_with(folder, "./") &&
		!starts_with(folder, "./."));
}

char *line_table_path(const struct line_table *table, uint64_t file, const char *unit_folder)
{
	if (file >= table->files.count || !table->files.items[file].name)
		return NULL;
	struct line_file entry = table->files.items[file];
	AUTO_FREE char *path = path_join(entry.folder, entry.name);
	bool needs_unit = unit_folder && !(entry.folder && is_complete(entry.folder, unit_folder));
	return path_join(needs_unit ? unit_folder : NULL, path);
}
