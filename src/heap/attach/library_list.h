/* A process's libraries, from the list that its loader keeps for debuggers. */
#pragma once

#include "heap/attach/library.h"
#include "target/procfs.h"

struct library_list {
	const struct memory *memory;
	struct auxv auxv; /* as if the program had been started in the usual way */
	uint64_t debug;	  /* the address of struct r_debug, or 0 until the loader has set it */
	bool is_static;
	/* In the order in which symbols are looked up, so the program is the first. */
	ARRAY(struct library) libraries;
};

/* The memory must outlive the list. Deinit may follow all zeros too. */
void library_list_init(struct library_list *list, const struct memory *memory, pid_t tid);
void library_list_deinit(struct library_list *list);

/* Reads only the libraries that are new. Returns false if the loader was changing the list. */
bool library_list_refresh(struct library_list *list);
/* The first library that defines one of library.h's symbols, or NULL. */
struct library *library_list_definer(const struct library_list *list, int symbol);
/* NULL if it is not in the list. */
struct library *library_list_loader(const struct library_list *list);
