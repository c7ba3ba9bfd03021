/*
 * An index of an image's debug info: from an address to its unit, its function and the calls
 * inlined there, and from an entry to its parent and the entries that it refers to. Each unit,
 * scope and namespace is indexed on first use, and the rest is never read.
 */
#pragma once

#include "base/map.h"
#include "image/dwarf_file.h"
#include "image/spans.h"

struct dwarf_index {
	const struct elf_view *view;
	struct dwarf_file file;
	struct dwarf_file shared; /* the dwz file, if any */
	uint64_t code_start;
	struct spans units; /* values are the offsets of their headers */
	bool all_units_listed;
	/* Both map an entry's Dwarf_Die.addr to a struct children. */
	struct map by_address;
	struct map by_offset;
};

/* `shared` may be empty. Both views must outlive the index. */
void dwarf_index_init(struct dwarf_index *index, const struct elf_view *view,
		      const struct elf_view *shared);
void dwarf_index_deinit(struct dwarf_index *index);

/*
 * `unit` has the line table, ready to be read. `root` has the functions: it is the same entry,
 * unless those were split off into a .dwo file.
 */
bool dwarf_index_unit_at(struct dwarf_index *index, uint64_t address, Dwarf_Die *unit,
			 Dwarf_Die *root);
/* The function in a root, or the inlined call in a function or call, that holds an address. */
bool dwarf_index_scope_at(struct dwarf_index *index, Dwarf_Die *outer, uint64_t address,
			  Dwarf_Die *inner);

/* The entry that an attribute refers to. `target` may be `entry`. */
bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *entry, unsigned attribute,
			Dwarf_Die *target);
/* Fails for an entry at the top of its unit. `parent` may be `entry`. */
bool dwarf_index_parent(struct dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *parent);
