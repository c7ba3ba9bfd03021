#include "heap/attach/library_list.h"

#include "base/cleanup.h"

#include <link.h>

enum { MOST_LIBRARIES = 16384 };

/* The part of <link.h>'s struct link_map that every loader has. */
struct list_entry {
	uint64_t bias, name, dynamic, next, previous;
};

/* Without a loader, what the kernel started may be ld.so, whose headers follow its ELF header. */
void library_list_init(struct library_list *list, const struct memory *memory, pid_t tid)
{
	*list = (struct library_list){.memory = memory, .auxv = procfs_read_auxv(tid)};
	uint64_t *auxv = list->auxv.values;
	bool has_loader = auxv[AT_BASE] != 0;
	AUTO(library_deinit)
	struct library started = {.bias = has_loader ? 0 : auxv[AT_PHDR] - sizeof(Elf64_Ehdr)};
	library_read_segments(&started, memory, auxv[AT_PHDR], auxv[AT_PHNUM]);
	library_read_symbols(&started, memory);
	list->is_static = !has_loader && !started.has_soname;
	list->debug = has_loader ? started.debug : started.definitions[SYMBOL_R_DEBUG];
	if (!has_loader) {
		auxv[AT_BASE] = started.bias;
		auxv[AT_PHDR] = auxv[AT_PHNUM] = 0;
	}
}

void library_list_deinit(struct library_list *list)
{
	array_for_each (library, &list->libraries)
		library_deinit(library);
	array_deinit(&list->libraries);
}

static struct library take_or_read(struct library_list *old, const struct list_entry *entry,
				   bool is_program)
{
	array_for_each (known, &old->libraries) {
		if (known->bias == entry->bias && known->dynamic == entry->dynamic &&
		    known->is_whole) {
			struct library taken = *known;
			*known = (struct library){0};
			return taken;
		}
	}
	struct library library = {.bias = entry->bias, .dynamic = entry->dynamic};
	library_read_segments(&library, old->memory, is_program ? old->auxv.values[AT_PHDR] : 0,
			      is_program ? old->auxv.values[AT_PHNUM] : 0);
	library_read_symbols(&library, old->memory);
	return library;
}

/* dlopen appends to the list, so whatever comes before the loader came with the program. */
bool library_list_refresh(struct library_list *list)
{
	struct r_debug debug;
	if (!memory_read(list->memory, list->debug, &debug, sizeof debug))
		return false;
	AUTO(library_list_deinit) struct library_list old = *list;
	list->libraries = (__typeof__(list->libraries)){0};
	struct list_entry entry;
	uint64_t address = (uintptr_t)debug.r_map, previous = 0;
	for (;
	     list->libraries.count < MOST_LIBRARIES &&
	     memory_read(list->memory, address, &entry, sizeof entry) && entry.previous == previous;
	     previous = address, address = entry.next)
		array_push(&list->libraries, take_or_read(&old, &entry, !previous));

	const struct library *loader = library_list_loader(list);
	array_for_each (library, &list->libraries)
		library->is_permanent = loader && library <= loader;
	return !address && loader && debug.r_state == RT_CONSISTENT;
}

struct library *library_list_definer(const struct library_list *list, int symbol)
{
	array_for_each (library, &list->libraries)
		if (library->definitions[symbol])
			return library;
	return NULL;
}

struct library *library_list_loader(const struct library_list *list)
{
	array_for_each (library, &list->libraries)
		if (library->bias == list->auxv.values[AT_BASE])
			return library;
	return NULL;
}
