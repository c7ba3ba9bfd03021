/*
 * Looks symbols up in the loaded modules. Before glibc 2.34, dlsym and dladdr are in libdl, which
 * a program may not have loaded and its root directory may not hold.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

#pragma weak _r_debug /* not in musl */

struct module_symbols {
	uintptr_t bias;
	const uint32_t *gnu_hash, *old_hash; /* either may be NULL */
	const Elf64_Sym *symbols;
	const uint16_t *versions; /* or NULL */
	const char *names;
};

struct loaded_module {
	const char *path; /* by which it was loaded; "" for the program */
	struct module_symbols symbols;
	uintptr_t segment_start, segment_size; /* of the one that was asked for */
};

/* The module that has this address. If none does, its path is "" and the rest is zeros. */
struct loaded_module modules_at(const void *address);
/* Each version of a name has a symbol. Returns the next after `previous`, which is NULL at first.
 */
const Elf64_Sym *module_next_symbol(const struct module_symbols *module, const char *name,
				    const Elf64_Sym *previous);

/* What dlsym(RTLD_NEXT) would give, except that libraries loaded with RTLD_LOCAL count too. */
void *modules_find_next(const char *name);
/* Whether a module that the loader searches before the shim defines the name. */
bool modules_define_earlier(const char *name);

#define FIND_NEXT(name) ((__typeof__(name) *)modules_find_next(#name))
