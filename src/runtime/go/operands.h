/*
 * The addresses that a Go function's instructions name, which stand in for symbols. Only the forms
 * that Go's compiler uses are known, and a list may hold false ones, so check what it leads to.
 */
#pragma once

#include "image/go_table.h"
#include "runtime/file_bytes.h"
#include "runtime/task.h"

struct go_code {
	uint64_t address;
	struct bytes bytes;
};

static inline struct go_code go_code_of(const struct image *image,
					const struct go_function *function)
{
	enum { MOST_BYTES = 1 << 14 };
	uint64_t size = MIN(function->end - function->entry, MOST_BYTES);
	return (struct go_code){function->entry, file_bytes_slice(image, function->entry, size)};
}

/* Appends the words that the code loads or stores, and what it takes the address of. */
void go_list_operands(struct go_code code, address_list *operands);
/* Appends the destinations of direct calls. */
void go_list_callees(struct go_code code, address_list *callees);
