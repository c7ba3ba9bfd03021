/* libFuzzer target. The input is the data of a Go program: its moduledata, and then its table. */
#include "base/cleanup.h"
#include "runtime/go/backtrace.h"
#include "unwind/go_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* seeds.py has these too. */
enum { BASE = 0x10000, TABLE_OFFSET = 512, CODE_BYTES = 128 };

static void examine(const struct go_table *table, uint64_t address)
{
	AUTO(locations_deinit) struct locations locations = {0};
	if (go_table_describe(table, address, &locations) != (locations.list.count > 0) ||
	    locations.list.count > MAX_LOCATIONS)
		abort();
	array_for_each (location, &locations.list)
		if (!*location->function)
			abort();
	struct rule rule;
	if (go_rule(table, address, address % 2, &rule) && rule.cfa_offset < 0)
		abort();
}

/* The file serves as the stack too. */
static void walk_from(struct go_sites *sites, uint64_t pc, struct bytes file)
{
	struct bytes copy = bytes_slice(file, pc % TABLE_OFFSET, TABLE_OFFSET);
	struct go_stack stack = {.pc = pc, .copy = copy, .again = copy, .is_cut = pc % 2};
	AUTO_ARRAY go_site_list found = {0};
	if (go_backtrace(sites, &stack, &found) == GO_WALK_ROOT &&
	    !found.items[found.count - 1]->is_root)
		abort();
	array_for_each (site, &found)
		array_for_each (frame, &(*site)->shown)
			if (!frame->native && !(*frame->function && frame->path))
				abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct bytes file = {bytes, size};
	/* The first kind of file marks both, and in the second they have to be searched for. */
	static const char *const names[][2] = {{".go.module", ".gopclntab"},
					       {".noptrdata", ".data.rel.ro"}};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct elf_section sections[] = {
			{names[i][0], {.sh_addr = BASE}, bytes_slice(file, 0, TABLE_OFFSET)},
			{names[i][1],
			 {.sh_addr = BASE + TABLE_OFFSET},
			 bytes_from(file, TABLE_OFFSET)},
			{".go.buildinfo", {0}, file},
		};
		Elf64_Phdr segment = {.p_type = PT_LOAD, .p_vaddr = BASE, .p_filesz = size};
		struct elf_view view = {.file = file,
					.sections = {sections, COUNT_OF(sections), 0},
					.segments = {&segment, 1, 0}};
		struct go_table table;
		if (!go_table_init(&table, &view))
			continue;
		AUTO(go_sites_deinit) struct go_sites sites;
		go_sites_init(&sites, NULL, &table);
		for (uint64_t offset = 0; offset < CODE_BYTES; offset += 5) {
			examine(&table, table.text + offset);
			walk_from(&sites, table.text + offset, file);
		}
	}
	return 0;
}
