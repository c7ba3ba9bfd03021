#include "runtime/ruby/classes.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/ruby/objects.h"

enum { IVAR_LIMIT = 256 };

static uint64_t ivar_in_table(struct ruby_memory target, uint64_t class, const char *name)
{
	enum { EXTENSION_AT = 24, TABLE_AT = 8, BOUND_AT = 40, ENTRIES_AT = 48 };
	struct {
		uint64_t hash, id, value;
	} entry;
	uint64_t table = ruby_word(target, ruby_word(target, class + EXTENSION_AT) + TABLE_AT);
	if (!table)
		return 0;
	uint64_t entries = ruby_word(target, table + ENTRIES_AT);
	uint64_t bound = ruby_word(target, table + BOUND_AT);
	for (uint64_t i = 0; i < MIN(bound, IVAR_LIMIT); i++) {
		if (!memory_read(target.memory, entries + i * sizeof entry, &entry, sizeof entry))
			break;
		bool is_deleted = entry.hash == UINT64_MAX;
		if (!is_deleted && ruby_id_is(target, entry.id, name))
			return entry.value;
	}
	return 0;
}

/* A shape names the latest variable, and leads to the shape without that. The root is 0. */
static uint64_t ivar_by_shape(struct ruby_memory target, uint64_t class, const char *name)
{
	enum { SHAPE_ID_AT = 4, IVARS_AT = 32 };
	struct {
		uint64_t edges, id;
		uint32_t next_index, capacity, type, parent;
	} shape = {.parent = ruby_int(target, class + SHAPE_ID_AT)};
	uint64_t shapes = ruby_word(target, target.vm->shape_list);
	for (int i = 0; i < IVAR_LIMIT && shape.parent != 0; i++) {
		if (!memory_read(target.memory, shapes + shape.parent * sizeof shape, &shape,
				 sizeof shape))
			break;
		if (ruby_id_is(target, shape.id, name))
			return ruby_word(target,
					 ruby_word(target, class + IVARS_AT) +
						 (shape.next_index - UINT64_C(1)) * RUBY_WORD);
	}
	return 0;
}

static uint64_t field_of(struct ruby_memory target, uint64_t class, unsigned offset,
			 const char *ivar)
{
	enum ruby_type type = ruby_type_of(target, class);
	if (type != RUBY_CLASS && type != RUBY_MODULE)
		return 0;
	switch (target.vm->layout->class.storage) {
	case RUBY_IN_IVAR_TABLE:
		return ivar_in_table(target, class, ivar);
	case RUBY_IN_SHAPED_IVARS:
		return ivar_by_shape(target, class, ivar);
	default:
		return ruby_word(target, class + offset);
	}
}

char *ruby_method_prefix(struct ruby_memory target, uint64_t class)
{
	const struct ruby_layout *layout = target.vm->layout;
	bool is_singleton = ruby_type_of(target, class) == RUBY_CLASS &&
			    ruby_word(target, class) & layout->class.singleton_flag;
	if (is_singleton)
		class = field_of(target, class, layout->class.attached, "__attached__");
	AUTO_FREE char *path =
		ruby_string(target, field_of(target, class, layout->class.path, "__classpath__"));
	/* The path of what lies in a nameless module starts with that module's address. */
	return path && *path != '#' ? xasprintf("%s%c", path, is_singleton ? '.' : '#') : NULL;
}
