#include "image/elf_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/debug_file.h"
#include "image/dwarf_locations.h"
#include "image/function_bounds.h"
#include "image/function_name.h"
#include "image/go_table.h"
#include "image/stub.h"

#include <inttypes.h>

struct elf_names {
	struct image *image;
	struct debug_search search;
	struct elf_view own;
	struct go_table go;

	bool has_symbols;
	struct debug_file separate;
	struct debug_file mini;
	struct symbols symbols;

	bool has_dwarf;
	struct debug_file shared;
	struct dwarf_index dwarf;

	bool has_bounds;
	struct spans bounds;
};

struct elf_names *elf_names_create(struct image *image, struct debuginfod *debuginfod)
{
	struct elf_names *names = xcalloc(1, sizeof *names);
	names->image = image;
	names->search = (struct debug_search){image_pid(image), debuginfod};
	elf_view_init(&names->own, image_open_elf(image));
	go_table_init(&names->go, &names->own);
	return names;
}

void elf_names_destroy(struct elf_names *names)
{
	if (!names)
		return;
	spans_deinit(&names->bounds);
	dwarf_index_deinit(&names->dwarf);
	symbols_deinit(&names->symbols);
	debug_file_deinit(&names->shared);
	debug_file_deinit(&names->mini);
	debug_file_deinit(&names->separate);
	if (names->own.elf)
		image_close_elf(names->image, names->own.elf);
	elf_view_deinit(&names->own);
	free(names);
}

static const struct symbols *symbols_of(struct elf_names *names)
{
	if (names->has_symbols)
		return &names->symbols;
	names->has_symbols = true;
	if (!has_dwarf(&names->own) && !debug_file_find(&names->separate, &names->search,
							&names->own, image_path(names->image)))
		debug_file_unpack(&names->mini, &names->own);
	const struct elf_view *const files[] = {&names->own, &names->separate.view,
						&names->mini.view};
	symbols_init(&names->symbols, files, COUNT_OF(files));
	return &names->symbols;
}

/* After symbols_of(), which finds the separate debug file. */
static struct dwarf_index *dwarf_of(struct elf_names *names)
{
	if (names->has_dwarf)
		return &names->dwarf;
	names->has_dwarf = true;
	const struct elf_view *view = names->separate.path ? &names->separate.view : &names->own;
	debug_file_find_shared(&names->shared, &names->search, view,
			       names->separate.path ?: image_path(names->image));
	dwarf_index_init(&names->dwarf, view, &names->shared.view);
	return &names->dwarf;
}

static const struct span *function_around(struct elf_names *names, uint64_t address)
{
	if (!names->has_bounds)
		read_function_bounds(&names->own, &names->bounds);
	names->has_bounds = true;
	return spans_find(&names->bounds, address);
}

static const struct symbol *symbol_at(struct elf_names *names, uint64_t address)
{
	const struct symbol *symbol = symbols_find(symbols_of(names), address);
	if (!symbol || symbol->sized)
		return symbol;
	const struct span *function = function_around(names, address);
	return function && function->start > symbol->start ? NULL : symbol;
}

/* Many kernels' vDSO exports only a jump to the function that does the work. */
static const struct symbol *vdso_symbol_for(struct elf_names *names, uint64_t start)
{
	if (strcmp(image_path(names->image), "[vdso]") != 0)
		return NULL;
	array_for_each (span, &names->symbols.spans.list)
		if (stub_destination(elf_view_bytes_at(&names->own, span->start), span->start) ==
		    start)
			return symbols_find(&names->symbols, span->start);
	return NULL;
}

static char *name_by_offset(const struct image *image, uint64_t address)
{
	return xasprintf("%s+0x%" PRIx64, basename(image_path(image)), address);
}

static char *name_without_symbol(struct elf_names *names, uint64_t address)
{
	const struct span *function = function_around(names, address);
	const struct symbol *caller = function ? vdso_symbol_for(names, function->start) : NULL;
	if (caller)
		return function_name_of(caller->name);
	return name_by_offset(names->image, function ? function->start : address);
}

static const char *symbol_in_slot(struct elf_names *names, uint64_t slot)
{
	Elf64_Rela relocation;
	if (slot == 0 || !elf_view_relocation_at(&names->own, slot, &relocation))
		return NULL;
	if (ELF64_R_SYM(relocation.r_info) != STN_UNDEF)
		return dynamic_symbol_name(&names->own, ELF64_R_SYM(relocation.r_info));
	/* An IFUNC's slot has no symbol, so it is named after its resolver. */
	const struct symbol *resolver = symbol_at(names, (uint64_t)relocation.r_addend);
	return resolver ? resolver->name : NULL;
}

/* Returns NULL unless the address is in the PLT. */
static char *stub_name(struct elf_names *names, uint64_t address)
{
	const struct elf_section *section = elf_view_code_section_at(&names->own, address);
	if (!section ||
	    !(starts_with(section->name, ".plt") || starts_with(section->name, ".iplt")))
		return NULL;
	const char *symbol = symbol_in_slot(names, stub_slot(section, address));
	if (!symbol)
		return name_without_symbol(names, address);
	AUTO_FREE char *function = function_name_of(symbol);
	return xasprintf("%s@plt", function);
}

/* _start is in every stack but in no unit, and a failed search would read all units. */
static bool is_startup_code(const struct elf_names *names, const struct symbol *symbol)
{
	return symbol && symbol->start == names->own.entry && symbol->sized &&
	       elf_view_segment(&names->own, PT_INTERP) && strcmp(symbol->name, "_start") == 0;
}

void elf_names_describe(struct elf_names *names, uint64_t address, struct locations *locations)
{
	if (image_was_rewritten(names->image)) {
		locations_add(locations, name_by_offset(names->image, address), NULL, 0, 0);
		return;
	}
	if (go_table_describe(&names->go, address, locations))
		return;
	AUTO_FREE char *name = stub_name(names, address);
	if (!name) {
		const struct symbol *symbol = symbol_at(names, address);
		name = symbol ? symbols_function_name(&names->symbols, symbol->name)
			      : name_without_symbol(names, address);
		if (!is_startup_code(names, symbol) &&
		    dwarf_describe(dwarf_of(names), &names->symbols, address, name, locations))
			return;
	}
	locations_add(locations, TAKE(name), NULL, 0, 0);
}
