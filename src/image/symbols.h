/* The functions in an image's symbol tables, each under its best-known alias. */
#pragma once

#include "base/table.h"
#include "image/elf_view.h"
#include "image/spans.h"

struct symbol {
	const char *name; /* in the file, which must stay mapped */
	uint64_t start;
	bool sized;    /* else it is a label, and may end anywhere up to the next symbol */
	bool exported; /* from its source file */
	bool weak;
	bool obsolete; /* a version that programs can no longer link to */
};

struct symbols {
	ARRAY(struct symbol) list;
	struct spans spans;	   /* values index the list */
	struct table public_names; /* from a name with a leading underscore to its best alias */
	struct interner ifuncs;	   /* their names, up to any dot */
};

/* Reads the tables of all the files, which describe the same code. */
void symbols_init(struct symbols *symbols, const struct elf_view *const files[], size_t count);
void symbols_deinit(struct symbols *symbols);

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);

/*
 * Like function_name_of, but gives the public alias: malloc for __libc_malloc, and sum for
 * sum.avx2, its copy for one kind of processor.
 */
char *symbols_function_name(const struct symbols *symbols, const char *symbol);

/* The name of an entry in a file's dynamic symbol table, or NULL. */
const char *dynamic_symbol_name(const struct elf_view *file, uint64_t index);
