#include "runtime/go/backtrace.h"

enum { WORD = sizeof(uint64_t) };

struct go_cursor {
	const struct go_stack *stack;
	uint64_t pc;
	uint64_t offset; /* of the stack pointer, in the copy */
	uint64_t link;	 /* 0 unless the return address may still be in its register */
	enum go_walk_end failure;
};

static bool load(struct go_cursor *cursor, uint64_t offset, uint64_t *word)
{
	const struct go_stack *stack = cursor->stack;
	bool is_copied = offset + WORD <= stack->copy.size;
	*word = BYTES_GET(uint64_t, stack->copy, offset);
	cursor->failure = !is_copied && stack->is_cut ? GO_WALK_CUT : GO_WALK_TORN;
	return is_copied && *word == BYTES_GET(uint64_t, stack->again, offset);
}

#if defined(__aarch64__)
/* A frame has its return address at the bottom. */
static bool step(struct go_cursor *cursor, const struct go_site *site)
{
	cursor->pc = cursor->link;
	if ((site->frame_size > 0 || !cursor->link) && !load(cursor, cursor->offset, &cursor->pc))
		return false;
	cursor->offset += (uint64_t)site->frame_size;
	cursor->link = 0;
	if (!(site->caller_arrival & GO_INTERRUPTED))
		return true;
	/* The signal handler has pushed the link register, in a frame of the least size. */
	cursor->offset += 2 * (uint64_t)WORD;
	return load(cursor, cursor->offset - 2 * (uint64_t)WORD, &cursor->link);
}
#else
static bool step(struct go_cursor *cursor, const struct go_site *site)
{
	cursor->offset += (uint64_t)site->frame_size + WORD;
	return load(cursor, cursor->offset - WORD, &cursor->pc);
}
#endif

enum go_walk_end go_backtrace(struct go_sites *sites, const struct go_stack *stack,
			      go_site_list *found)
{
	struct go_cursor cursor = {.stack = stack, .pc = stack->pc, .link = stack->link};
	found->count = 0;
	for (unsigned arrival = 0; found->count < GO_MOST_FRAMES;) {
		const struct go_site *site = go_site_at(sites, cursor.pc - stack->bias, arrival);
		if (!site)
			break;
		array_push(found, site);
		if (site->is_root)
			return GO_WALK_ROOT;
		/* A leaf saved its registers before it switched. */
		if (site->frame_size < 0 || (site->switches_stacks && found->count > 1))
			break;
		if (!step(&cursor, site))
			return cursor.failure;
		arrival = site->caller_arrival;
	}
	return GO_WALK_CUT;
}
