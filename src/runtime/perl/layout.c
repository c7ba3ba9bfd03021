#include "runtime/perl/layout.h"

#include "base/macros.h"
#include "runtime/file_bytes.h"

#include <gelf.h>

/* Each row holds until the next. */
static const struct {
	int version;
	size_t curcop_at, slab_slots_at;
	bool has_aux_in_body;
} changes[] = {
	{32, 224, 0, false},
	{34, 208, 40, false},
	{36, 208, 40, true},
};

static const char *const global_names[PERL_VARIABLE_COUNT] = {
	[PERL_OP] = "PL_op",
	[PERL_DEFSTASH] = "PL_defstash",
	[PERL_CURCOP] = "PL_curcop",
	[PERL_CURSTACKINFO] = "PL_curstackinfo",
	[PERL_MAINSTACK] = "PL_mainstack",
	[PERL_TOP_ENV] = "PL_top_env",
	[PERL_START_ENV] = "PL_start_env",
	[PERL_COMPILING] = "PL_compiling",
	[PERL_CURINTERP] = "PL_curinterp",
};

enum { LARGEST_INTERPRETER = 16384, SMALLEST_INTERPRETER = 1024 };

static bool is_got_entry(const GElf_Rela *relocation)
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	return type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT;
}

static void find_got_slots(struct perl_build *build, struct image *image)
{
	Elf_Data *relocations = elf_getdata(image_section(image, ".rela.dyn"), NULL);
	Elf_Data *symbols = elf_getdata(image_section(image, ".dynsym"), NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		if (!is_got_entry(&relocation) ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;
		for (size_t j = 0; j < PERL_VARIABLE_COUNT; j++)
			if (symbol.st_value && symbol.st_value == build->globals[j].address)
				build->globals[j].got_slot = relocation.r_offset;
	}
}

/* A build for one interpreter has all of them, and any other only PL_curinterp. */
static bool find_globals(struct perl_build *build, struct image *image)
{
	size_t found = 0;
	for (size_t i = 0; i < PERL_VARIABLE_COUNT; i++)
		found +=
			image_find_symbol(image, global_names[i], &build->globals[i].address, NULL);
	find_got_slots(build, image);
	if (found == PERL_VARIABLE_COUNT)
		return true;
	build->interpreter_size =
		BYTES_GET(uint16_t, file_bytes_at_symbol(image, "PL_interp_size"), 0);
	return build->globals[PERL_CURINTERP].address &&
	       build->interpreter_size >= SMALLEST_INTERPRETER &&
	       build->interpreter_size <= LARGEST_INTERPRETER;
}

void perl_build_probe(struct perl_build *build, struct image *image)
{
	uint64_t address;
	*build = (struct perl_build){
		.revision = BYTES_GET(uint8_t, file_bytes_at_symbol(image, "PL_revision"), 0),
		.version = BYTES_GET(uint8_t, file_bytes_at_symbol(image, "PL_version"), 0),
		.has_threads = image_find_symbol(image, "PL_thr_key", &address, NULL),
	};
	for (size_t i = 0; i < COUNT_OF(changes) && changes[i].version <= build->version; i++) {
		build->curcop_at = changes[i].curcop_at;
		build->slab_slots_at = changes[i].slab_slots_at;
		build->has_aux_in_body = changes[i].has_aux_in_body;
	}
	/* An odd version is a snapshot of development, in which anything may be half changed. */
	build->is_supported = build->revision == 5 && build->version >= PERL_OLDEST_VERSION &&
			      build->version <= PERL_NEWEST_VERSION && build->version % 2 == 0 &&
			      find_globals(build, image);
}
