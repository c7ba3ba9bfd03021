#include "runtime/perl/lines.h"

enum { OP_LIMIT = 2048, NESTING_LIMIT = 128 };

struct perl_tree_walk {
	perl_line_table *table;
	struct perl_memory target;
	unsigned cop_type; /* the numbers of ops change with each version */
	size_t steps;
};

static uint64_t sibling_of(const struct perl_op *op)
{
	return op->bits & OP_HAS_SIBLING ? op->sibling_or_parent : 0;
}

static void add_op(struct perl_tree_walk *walk, struct perl_op_line entry, size_t first_operand)
{
	for (size_t i = first_operand; i < walk->table->count; i++)
		if (walk->table->items[i].next == entry.next)
			entry.next = 0;
	array_push(walk->table, entry);
}

/* Stops at a live cop, since the ops after that are another statement's. */
// NOLINTNEXTLINE(misc-no-recursion): its depth is limited
static bool add_siblings(struct perl_tree_walk *walk, uint64_t address, uint32_t line, int depth)
{
	for (struct perl_op op; address; address = sibling_of(&op)) {
		if (++walk->steps > OP_LIMIT || depth > NESTING_LIMIT ||
		    !PERL_READ(walk->target, address, &op))
			return false;
		unsigned type = op.bits & OP_TYPE_MASK;
		if (type == walk->cop_type)
			break;
		if (!type && op.target == walk->cop_type)
			line = op.line;
		size_t first_operand = walk->table->count;
		if (op.flags & OPF_KIDS &&
		    !add_siblings(walk, perl_read_word(walk->target, address + sizeof op), line,
				  depth + 1))
			return false;
		if (type)
			add_op(walk, (struct perl_op_line){address, op.next, line}, first_operand);
	}
	return true;
}

void perl_lines_read(perl_line_table *table, struct perl_memory target, const struct perl_cop *cop)
{
	struct perl_tree_walk walk = {table, target,
				      cop->op.bits & OP_TYPE_MASK ?: (unsigned)cop->op.target, 0};
	bool is_whole = add_siblings(&walk, sibling_of(&cop->op), cop->op.line, 0);
	bool has_other_lines = false;
	array_for_each (entry, table)
		has_other_lines |= entry->line != cop->op.line;
	if (!is_whole || !has_other_lines)
		array_deinit(table);
}

uint32_t perl_line_of_op(const perl_line_table *table, uint64_t op)
{
	array_for_each (entry, table)
		if (entry->op == op)
			return entry->line;
	return 0;
}

/* The last calls of two branches return to the same op, and so cannot be told apart. */
uint32_t perl_line_of_call(const perl_line_table *table, uint64_t return_op)
{
	uint32_t line = 0;
	array_for_each (entry, table) {
		if (!return_op || entry->next != return_op)
			continue;
		if (line && line != entry->line)
			return 0;
		line = entry->line;
	}
	return line;
}
