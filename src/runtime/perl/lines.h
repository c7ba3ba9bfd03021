/*
 * Perl drops the cop of a block's only statement, so by its cop `if (...) { work() }` is all on the
 * first line. The dead cop stays in the tree of ops, where this finds it.
 */
#pragma once

#include "base/array.h"
#include "runtime/perl/values.h"

struct perl_op_line {
	uint64_t op;
	uint64_t next; /* 0 if one of its operands has the same, and so is the one that calls */
	uint32_t line;
};

/* The ops of one statement; empty if all are on its line. */
typedef ARRAY(struct perl_op_line) perl_line_table;

/* Fills an empty table. It stays so if the tree is too large or unreadable. */
void perl_lines_read(perl_line_table *table, struct perl_memory target, const struct perl_cop *cop);

/* These return 0 where the statement's own line is the best that is known. */
uint32_t perl_line_of_op(const perl_line_table *table, uint64_t op);
uint32_t perl_line_of_call(const perl_line_table *table, uint64_t return_op);
