#include "runtime/ruby/iseq.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/ruby/classes.h"
#include "runtime/ruby/objects.h"

#include <ctype.h>

enum {
	ISEQ_BODY_AT = 16,
	BODY_SIZE_AT = 4,
	BODY_CODE_AT = 8,
	BODY_PATHS_AT = 64,
	BODY_BASE_LABEL_AT = 72,
	BODY_LABEL_AT = 80,

	METHOD_DEFINITION_AT = 16,
	METHOD_OWNER_AT = 32,
	DEFINITION_TYPE_MASK = 0xf, /* of its first bits, which are 0 for an iseq */
	DEFINITION_ISEQ_AT = 8,
	DEFINITION_NAME_AT = 32,
};

/* The first field of a body. */
enum { TYPE_METHOD = 1, TYPE_RESCUE = 4, TYPE_ENSURE, TYPE_EVAL };

struct ruby_line_table {
	uint64_t entries, positions;
	uint32_t count, padding;
	uint64_t ranks;
};

void ruby_place_deinit(struct ruby_place *place)
{
	free(place->function);
	free(place->path);
}

/*
 * How many entries start at or before a position. For the first positions the table has that in
 * 7 bits each. Then come blocks, with a bit for each position and counts of the bits before.
 */
static uint64_t rank_of(struct ruby_memory target, uint64_t ranks, uint64_t position)
{
	enum { DIRECT = 54, DIRECT_IN_A_WORD = 9, IN_A_BLOCK = 512 };
	struct {
		uint32_t before_block, padding;
		uint64_t before_word; /* 9 bits for each word but the first */
		uint64_t bits[IN_A_BLOCK / 64];
	} block;
	if (position < DIRECT) {
		uint64_t word = ruby_word(target, ranks + position / DIRECT_IN_A_WORD * RUBY_WORD);
		return word >> position % DIRECT_IN_A_WORD * 7 & 0x7f;
	}
	position -= DIRECT;
	uint64_t blocks = ranks + DIRECT / DIRECT_IN_A_WORD * sizeof(uint64_t);
	if (!memory_read(target.memory, blocks + position / IN_A_BLOCK * sizeof block, &block,
			 sizeof block))
		return 0;
	uint64_t word = position % IN_A_BLOCK / 64;
	return block.before_block + (word ? block.before_word >> (word - 1) * 9 & 0x1ff : 0) +
	       (uint64_t)__builtin_popcountll(block.bits[word] << (63 - position % 64));
}

/* The PC is that of the next instruction. Compiled code stores none until it makes a call. */
static bool find_line(struct ruby_memory target, uint64_t body, uint64_t pc, int *line)
{
	enum { ENTRY_SIZE = 12 };
	struct ruby_line_table table;
	uint64_t next = (pc - ruby_word(target, body + BODY_CODE_AT)) / RUBY_WORD;
	if (next > ruby_int(target, body + BODY_SIZE_AT) ||
	    !memory_read(target.memory, body + target.vm->layout->body.line_table, &table,
			 sizeof table))
		return false;
	uint64_t rank = table.count == 1 ? 1 : rank_of(target, table.ranks, next - (next > 0));
	if (rank == 0 || rank > table.count ||
	    !memory_read(target.memory, table.entries + (rank - 1) * ENTRY_SIZE, line,
			 sizeof *line))
		return false;
	*line = MAX(*line, 0); /* eval takes any number */
	return true;
}

/* One string, or a pair of the path as it was given and the real one, which may be nil. */
static char *read_path(struct ruby_memory target, uint64_t paths)
{
	return ruby_string(target, paths)
		       ?: ruby_string(target, ruby_array_item(target, paths, 1))
				  ?: ruby_string(target, ruby_array_item(target, paths, 0));
}

/* Such a label is "<main>" or "<class:Set>", and not an operator. */
static bool is_outside_methods(const char *base_label)
{
	return base_label[0] == '<' && isalpha((unsigned char)base_label[1]);
}

static char *prefix_of(struct ruby_memory target, uint64_t method)
{
	return method ? ruby_method_prefix(target, ruby_word(target, method + METHOD_OWNER_AT))
		      : NULL;
}

/* A handler and the text of an `eval` go by the name of the code around them. */
static uint64_t named_body(struct ruby_memory target, uint64_t body)
{
	enum { NESTING_LIMIT = 256 };
	for (int level = 0; level < NESTING_LIMIT; level++) {
		uint32_t type = ruby_int(target, body);
		uint64_t parent = ruby_word(target, body + target.vm->layout->body.parent);
		if (type < TYPE_RESCUE || type > TYPE_EVAL ||
		    ruby_type_of(target, parent) != RUBY_ISEQ)
			break;
		body = ruby_word(target, parent + ISEQ_BODY_AT);
	}
	return body;
}

/* As Ruby has it from 3.4: "block in each" becomes "block in Set#each". */
static char *qualified_label(struct ruby_memory target, uint64_t body, uint64_t method)
{
	AUTO_FREE char *label = ruby_string(target, ruby_word(target, body + BODY_LABEL_AT));
	AUTO_FREE char *base = ruby_string(target, ruby_word(target, body + BODY_BASE_LABEL_AT));
	if (!label || !base)
		return NULL;
	if (is_outside_methods(base) || !ends_with(label, base))
		return TAKE(label);
	AUTO_FREE char *prefix = prefix_of(target, method);
	return xasprintf("%.*s%s%s", (int)(strlen(label) - strlen(base)), label, prefix ?: "",
			 base);
}

/*
 * Each version moves more of its methods from C to Ruby, under paths such as "<internal:array>".
 * RubyGems hides a real file in the same way.
 */
static char *real_path(const char *path)
{
	static const char internal[] = "<internal:";
	if (!starts_with(path, internal) || !ends_with(path, ">"))
		return xstrdup(path);
	path += strlen(internal);
	return *path == '/' ? xstrndup(path, strlen(path) - 1) : NULL;
}

static bool defines_other_iseq(struct ruby_memory target, uint64_t method, uint64_t iseq)
{
	uint64_t definition = ruby_word(target, method + METHOD_DEFINITION_AT);
	return (ruby_int(target, definition) & DEFINITION_TYPE_MASK) == 0 &&
	       ruby_word(target, definition + DEFINITION_ISEQ_AT) != iseq;
}

struct ruby_place ruby_place_in_iseq(struct ruby_memory target, uint64_t iseq, uint64_t pc,
				     uint64_t method)
{
	if (ruby_type_of(target, iseq) != RUBY_ISEQ)
		return (struct ruby_place){0};
	uint64_t body = ruby_word(target, iseq + ISEQ_BODY_AT);
	AUTO_FREE char *path = read_path(target, ruby_word(target, body + BODY_PATHS_AT));
	if (!path)
		return (struct ruby_place){0};
	struct ruby_place place = {qualified_label(target, named_body(target, body), method),
				   .path = real_path(path)};
	place.has_lost_line = place.path && !find_line(target, body, pc, &place.line);
	place.has_other_method = method && ruby_int(target, body) == TYPE_METHOD &&
				 defines_other_iseq(target, method, iseq);
	return place;
}

struct ruby_place ruby_place_in_c(struct ruby_memory target, uint64_t method)
{
	uint64_t definition = method ? ruby_word(target, method + METHOD_DEFINITION_AT) : 0;
	AUTO_FREE char *name =
		ruby_id_name(target, ruby_word(target, definition + DEFINITION_NAME_AT));
	if (!name)
		return (struct ruby_place){0};
	AUTO_FREE char *prefix = prefix_of(target, method);
	return (struct ruby_place){.function = xasprintf("%s%s", prefix ?: "", name)};
}
