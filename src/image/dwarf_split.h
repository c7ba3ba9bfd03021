/*
 * The functions of a unit that -gsplit-dwarf moved into a .dwo file, or on into a .dwp package. The
 * skeleton that stays in the program has the line table and the addresses. libdw would open any
 * path that a skeleton names, and before 0.191 reads no package, so the two are joined here.
 */
#pragma once

#include "image/debug_file.h"
#include "image/dwarf_file.h"
#include "image/spans.h"

/* Where the split units of one program are. Only the first three are set at first. */
struct split_source {
	const struct debug_search *search;
	const char *debug_path; /* of the file with the skeletons */
	const struct dwarf_file *skeletons;

	bool tried_package;
	struct debug_file package_file;
	struct dwarf_file package;
};

struct split_unit {
	struct debug_file own_file; /* none for a unit in the package */
	struct dwarf_file own;
	struct dwarf_file file; /* slices of that or the package, and of the skeletons' file */
	Dwarf_Die root;
	uint64_t base_address;
	bool has_old_ranges; /* as before DWARF 5 */
};

void split_source_deinit(struct split_source *source);

/* Returns NULL if the unit is no skeleton, or if its other half is not found, which is reported. */
struct split_unit *split_unit_create(struct split_source *source, Dwarf_Die *skeleton);
void split_unit_destroy(struct split_unit *unit);

/* Adds the ranges in an entry's DW_AT_ranges, which libdw cannot read without the skeleton. */
void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *entry, struct spans *spans);
