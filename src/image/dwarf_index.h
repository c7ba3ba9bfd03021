/*
 * An index of an image's debug info: from an address to its unit, its function and the calls
 * inlined there, and from an entry to its parent and the entries that it refers to. Each unit,
 * scope and namespace is indexed on first use, and the rest is never read.
 */
#pragma once

#include "base/map.h"
#include "image/dwarf_lines.h"
#include "image/dwarf_split.h"

struct dwarf_unit {
	const char *folder; /* where the compiler ran, or NULL */
	struct line_table lines;
	Dwarf_Die root; /* of its functions */
	struct split_unit *split;
	bool copies_listed;
	/* From an abstract function's Dwarf_Die.addr to the address of its code. */
	struct map copies;
};

struct dwarf_index {
	const struct elf_view *view;
	struct dwarf_file file;
	struct dwarf_file shared; /* the dwz file, if any */
	struct split_source splits;
	uint64_t code_start;
	struct spans units; /* values are the offsets of their headers */
	bool all_units_listed;
	struct map opened_units; /* by the same offsets */
	bool is_damaged;
	/* Both map an entry's Dwarf_Die.addr to a struct children. */
	struct map by_address;
	struct map by_offset;
};

/* `shared` may be empty. The views, the search and the view's path must outlive the index. */
void dwarf_index_init(struct dwarf_index *index, const struct elf_view *view, const char *path,
		      const struct elf_view *shared, const struct debug_search *search);
void dwarf_index_deinit(struct dwarf_index *index);

/* Whether any part that has been needed so far could not be read. */
bool dwarf_index_is_damaged(const struct dwarf_index *index);

/* Returns NULL if no unit covers the address. */
struct dwarf_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address);
/* The function in a root, or the inlined call in a function or call, that holds an address. */
bool dwarf_index_scope_at(struct dwarf_index *index, const struct dwarf_unit *unit,
			  Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner);
/* An address in a copy, not inlined, that the unit has of the same function as `instance`; or 0. */
uint64_t dwarf_index_copy_of(struct dwarf_index *index, struct dwarf_unit *unit,
			     Dwarf_Die *instance);

/* The entry that an attribute refers to. `target` may be `entry`. */
bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *entry, unsigned attribute,
			Dwarf_Die *target);
/* Fails for an entry at the top of its unit. `parent` may be `entry`. */
bool dwarf_index_parent(struct dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *parent);
