#include "image/elf_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/cython.h"
#include "image/debug_file.h"
#include "image/dwarf_locations.h"
#include "image/function_bounds.h"
#include "image/function_name.h"
#include "image/go_table.h"
#include "image/stub.h"

#include <inttypes.h>

struct elf_names {
	struct image *image;
	struct refusals refusals;
	char *why_unnamed;
	struct debug_search search;
	struct elf_view own;
	struct go_table go;

	bool tried_symbols;
	struct debug_file separate;
	struct debug_file mini;
	struct symbols symbols;

	bool tried_dwarf;
	struct debug_file shared;
	struct dwarf_index dwarf;

	bool tried_bounds;
	struct spans bounds;

	struct cython cython;
};

struct elf_names *elf_names_create(struct image *image, struct debuginfod *debuginfod,
				   struct interner *refusals)
{
	struct elf_names *names = xcalloc(1, sizeof *names);
	names->image = image;
	names->refusals.messages = refusals;
	names->search = (struct debug_search){image_root(image), image_path(image), debuginfod,
					      &names->refusals};
	names->cython = (struct cython){
		.file = &names->own, .symbols = &names->symbols, .search = &names->search};
	elf_view_init(&names->own, image_open_elf(image));
	go_table_init(&names->go, &names->own);
	if (names->go.lacks_inline_trees)
		refusals_add(
			&names->refusals,
			"the inlined calls in %s were passed over: its Go table is damaged, or "
			"needs a newer sprof",
			image_path(image));
	return names;
}

void elf_names_destroy(struct elf_names *names)
{
	if (!names)
		return;
	cython_deinit(&names->cython);
	free(names->why_unnamed);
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
	if (names->tried_symbols)
		return &names->symbols;
	names->tried_symbols = true;
	if (!has_dwarf(&names->own) &&
	    !debug_file_find(&names->separate, &names->search, &names->own))
		debug_file_unpack(&names->mini, &names->search, &names->own);
	const struct elf_view *const files[] = {&names->own, &names->separate.view,
						&names->mini.view};
	symbols_init(&names->symbols, files, COUNT_OF(files));
	return &names->symbols;
}

static const char *dwarf_path(const struct elf_names *names)
{
	return names->separate.path ?: image_path(names->image);
}

/* After symbols_of(), which finds the separate debug file. */
static struct dwarf_index *dwarf_of(struct elf_names *names)
{
	if (names->tried_dwarf)
		return &names->dwarf;
	names->tried_dwarf = true;
	const struct elf_view *view = names->separate.path ? &names->separate.view : &names->own;
	/* Stripping leaves the link to a dwz file. */
	if (has_dwarf(view))
		debug_file_find_shared(&names->shared, &names->search, view, dwarf_path(names));
	dwarf_index_init(&names->dwarf, view, dwarf_path(names), &names->shared.view,
			 &names->search);
	return &names->dwarf;
}

static const struct span *function_around(struct elf_names *names, uint64_t address)
{
	if (!names->tried_bounds)
		read_function_bounds(&names->own, &names->bounds);
	names->tried_bounds = true;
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

/* Returns NULL for a function that has no symbol. */
static char *symbol_name(struct elf_names *names, const struct symbol *symbol, uint64_t address)
{
	if (symbol)
		return symbols_function_name(&names->symbols, symbol->name);
	const struct span *function = function_around(names, address);
	const struct symbol *caller = function ? vdso_symbol_for(names, function->start) : NULL;
	return caller ? function_name_of(caller->name) : NULL;
}

static char *name_without_symbol(struct elf_names *names, uint64_t address)
{
	const struct span *function = function_around(names, address);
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

/* Returns NULL for a stub that leads to no symbol. */
static char *stub_name(struct elf_names *names, const struct elf_section *plt, uint64_t address)
{
	const char *symbol = symbol_in_slot(names, stub_slot(plt, address));
	AUTO_FREE char *function = symbol ? function_name_of(symbol) : NULL;
	return function ? xasprintf("%s@plt", function) : NULL;
}

/* _start is in every stack but in no unit, and a failed search would read all units. */
static bool is_startup_code(const struct elf_names *names, const struct symbol *symbol)
{
	return symbol && symbol->start == names->own.entry && symbol->sized &&
	       elf_view_segment(&names->own, PT_INTERP) && strcmp(symbol->name, "_start") == 0;
}

static char *explain_unnamed(const struct elf_names *names)
{
	const char *build_id = image_build_id(names->image);
	if (names->refusals.first)
		return xstrdup(names->refusals.first);
	if (strcmp(image_path(names->image), "[vdso]") == 0)
		return xstrdup("the kernel gives this code no symbols; see its callers");
	if (image_is_header_only(names->image) ||
	    (image_is_copy(names->image) && !image_pid(names->image)))
		return xstrdup("the core's own build of the file was not found; give it with --exe "
			       "or --sysroot");
	if (!names->own.elf)
		return xstrdup(
			"the file could not be opened, or is not ELF; if it is, run as root");
	if (image_is_copy(names->image))
		return xstrdup(
			"the file could not be opened, so it was read from memory, which has "
			"only its exported names; run as root");
	if (elf_view_section(&names->own, ".symtab") || names->separate.path)
		return xstrdup("its symbols do not cover this code; link it without discarding "
			       "local symbols");
	if (!build_id)
		return xstrdup(
			"it is stripped, and has no build id to find debug info by; name the "
			"profile with the unstripped file (pprof -symbolize=force)");
	return xasprintf("it is stripped%s. Install its debug package (the package's name with "
			 "-dbgsym or -debuginfo), %sor name the profile with the unstripped file "
			 "of build id %s (pprof -symbolize=force)",
			 names->search.debuginfod ? ", and no debuginfod server has it" : "",
			 names->search.debuginfod ? "" : "use --debuginfod, ", build_id);
}

static bool describe_from_dwarf(struct elf_names *names, uint64_t address, const char *plain_name,
				struct locations *locations)
{
	struct dwarf_index *index = dwarf_of(names);
	bool is_covered = dwarf_describe(index, &names->symbols, address, plain_name, locations);
	if (dwarf_index_is_damaged(index))
		refusals_add(
			&names->refusals,
			"debug info in %s was passed over: it is damaged, or would inflate too "
			"far; copy the file again, or decompress it with objcopy",
			*dwarf_path(names) ? dwarf_path(names) : "a file from debuginfod");
	return is_covered;
}

static void describe_native(struct elf_names *names, uint64_t address, struct locations *locations)
{
	const struct elf_section *plt = elf_view_plt_at(&names->own, address);
	const struct symbol *symbol = plt ? NULL : symbol_at(names, address);
	AUTO_FREE char *name =
		plt ? stub_name(names, plt, address) : symbol_name(names, symbol, address);
	AUTO_FREE char *stand_in = name ? NULL : name_without_symbol(names, address);
	if (plt || is_startup_code(names, symbol) ||
	    !describe_from_dwarf(names, address, name ?: stand_in, locations))
		locations_add(locations, xstrdup(name ?: stand_in), NULL, 0, 0);

	struct source_location *outermost = &locations->list.items[locations->list.count - 1];
	if (stand_in && strcmp(outermost->function, stand_in) == 0) {
		names->why_unnamed = names->why_unnamed ?: explain_unnamed(names);
		outermost->unnamed = names->why_unnamed;
	}
	array_for_each (location, &locations->list)
		cython_translate(&names->cython, location);
}

void elf_names_describe(struct elf_names *names, uint64_t address, struct locations *locations)
{
	if (image_was_rewritten(names->image)) {
		struct source_location *added =
			locations_add(locations, name_by_offset(names->image, address), NULL, 0, 0);
		added->unnamed =
			"the file was overwritten while it ran; restart the program, and replace "
			"files by renaming";
		return;
	}
	if (!go_table_describe(&names->go, address, locations))
		describe_native(names, address, locations);
}
