#include "runtime/python/chain.h"

#include "base/macros.h"

enum {
	DEPTH_LIMIT = 1 << 14,
	REFERENCE_TAG_MASK = 3,	 /* from 3.14, references on the stack carry flags */
	FRAME_EXECUTING = 0,	 /* 3.10's f_state */
	STACK_IN_REGISTERS = -1, /* the stack top of a frame that runs, or is calling C */
};

struct follower {
	struct chain *chain;
	struct python_memory target;
	struct chain_options options;
	size_t first;	   /* the state's first link */
	size_t unanchored; /* the first link whose call of the evaluation loop has not been met */
	uint64_t cframe;
	uint64_t collector_frame;
};

static void anchor_links(struct follower *follower, uint64_t anchor)
{
	for (; follower->unanchored < follower->chain->links.count; follower->unanchored++)
		follower->chain->links.items[follower->unanchored].anchor = anchor;
}

/* Before 3.12, the anchors form a chain of their own. */
static void anchor_to_cframe(struct follower *follower)
{
	anchor_links(follower, follower->cframe);
	if (follower->options.anchors)
		follower->cframe = python_read_word(follower->target, follower->cframe,
						    follower->target.layout->at.cframe.previous);
}

/*
 * The top frame's address and the frames are copied a moment apart. What had returned by the
 * second moment is dropped, or it would be joined to whatever has been called since.
 */
static void drop_returned_links(struct follower *follower)
{
	follower->chain->links.count = follower->unanchored = follower->first;
}

static void add_link(struct follower *follower, uint64_t address, const uint8_t *frame)
{
	const struct python_layout *layout = follower->target.layout;
	const struct python_offsets *at = &layout->at;
	struct chain_link link = {
		.frame = address,
		.code = word_at(frame, at->frame.code) & ~(uint64_t)REFERENCE_TAG_MASK,
		.instruction = layout->frames_are_objects
				       ? (uint64_t)(int64_t)int_at(frame, at->frame.instruction)
				       : word_at(frame, at->frame.instruction),
		.copy_index = at->frame.copy_index ? int_at(frame, at->frame.copy_index) : 0,
		.in_generator = at->frame.owner && frame[at->frame.owner] == FRAME_OWNER_GENERATOR,
		.runs_collector = address == follower->collector_frame,
	};
	if (!follower->options.held && at->frame.stack_top &&
	    follower->unanchored < follower->chain->links.count &&
	    int_at(frame, at->frame.stack_top) == STACK_IN_REGISTERS)
		drop_returned_links(follower);
	if (link.code)
		array_push(&follower->chain->links, link);
	else
		drop_returned_links(follower);
}

/* Returns whether the chain may end with this frame. */
static bool visit_frame(struct follower *follower, uint64_t address, const uint8_t *frame)
{
	const struct python_layout *layout = follower->target.layout;
	const struct python_offsets *at = &layout->at;
	if (layout->entry_owner && frame[at->frame.owner] >= layout->entry_owner) {
		anchor_links(follower, address);
		return frame[at->frame.owner] == layout->entry_owner;
	}
	add_link(follower, address, frame);
	if (layout->frames_are_objects) {
		anchor_to_cframe(follower);
		return follower->options.held || frame[at->frame.state] == FRAME_EXECUTING;
	}
	if (!at->frame.is_entry || !frame[at->frame.is_entry])
		return false;
	anchor_to_cframe(follower);
	/* A generator forgets its caller when it yields. */
	return follower->options.held || frame[at->frame.owner] != FRAME_OWNER_GENERATOR;
}

static uint64_t top_frame(struct follower *follower, uint64_t state)
{
	const struct python_offsets *at = &follower->target.layout->at;
	if (at->thread.cframe)
		follower->cframe = python_read_word(follower->target, state, at->thread.cframe);
	if (at->thread.frame)
		return python_read_word(follower->target, state, at->thread.frame);
	return python_read_word(follower->target, follower->cframe, at->cframe.frame);
}

static uint64_t collector_frame(struct python_memory target, uint64_t interpreter)
{
	const struct python_offsets *at = &target.layout->at;
	uint64_t gc = interpreter + (uint64_t)at->interpreter.gc;
	if (!at->gc.frame || !python_read_int(target, gc, at->gc.collecting))
		return 0;
	return python_read_word(target, gc, at->gc.frame);
}

/*
 * 3.10 pushes and pops a frame and its cframe a few instructions apart, so a stop in between
 * finds one cframe too many or too few. The last one, in the thread state, has no frame.
 */
static void realign_cframes(struct follower *follower, uint64_t state)
{
	struct chain_link *links = follower->chain->links.items + follower->first;
	size_t count = follower->chain->links.count - follower->first;
	if (!follower->cframe) {
		for (size_t i = count; i-- > 1;)
			links[i].anchor = links[i - 1].anchor;
	} else if (follower->cframe - state >= PYTHON_HEADER_LIMIT) {
		for (size_t i = 0; i < count; i++)
			links[i].anchor = i + 1 < count ? links[i + 1].anchor : follower->cframe;
	}
}

bool chain_follow(struct chain *chain, struct python_memory target,
		  const struct thread_state *state, struct chain_options options)
{
	const struct python_offsets *at = &target.layout->at;
	struct follower follower = {
		.chain = chain,
		.target = target,
		.options = options,
		.first = chain->links.count,
		.unanchored = chain->links.count,
		.collector_frame = collector_frame(target, state->interpreter),
	};
	uint64_t address = top_frame(&follower, state->address);
	uint64_t milestone = 0; /* moved at each power of two, so that a cycle comes back to it */
	bool at_root = true;
	for (size_t steps = 1; address; steps++) {
		uint8_t frame[PYTHON_HEADER_LIMIT];
		if (address == milestone ||
		    !memory_read(target.memory, address, frame, (size_t)at->frame.size))
			return false;
		if (steps > DEPTH_LIMIT) {
			chain->truncated = true;
			return true;
		}
		if (powerof2(steps))
			milestone = address;
		at_root = visit_frame(&follower, address, frame);
		if (options.rooted && chain_equals(chain, options.rooted) && chain->links.count > 0)
			return true;
		address = word_at(frame, at->frame.previous);
	}
	if (target.layout->frames_are_objects && options.anchors &&
	    chain->links.count > follower.first)
		realign_cframes(&follower, state->address);
	return at_root;
}

/* How many links, from the leaf, can no longer be vouched for. */
static size_t count_doubtful(const struct chain *chain, struct python_memory later)
{
	for (size_t i = chain->links.count; i-- > 0;) {
		const struct chain_link *link = &chain->links.items[i];
		uint64_t code = python_read_word(later, link->frame, later.layout->at.frame.code) &
				~(uint64_t)REFERENCE_TAG_MASK;
		/* A generator's frame lies apart from its caller's, and was copied apart too. */
		if (code != link->code && link->in_generator)
			return MIN(i + 1, chain->links.count - 1);
		if (code != link->code && code)
			return i;
	}
	return 0;
}

void chain_confirm(struct chain *chain, struct python_memory later)
{
	size_t doubtful = count_doubtful(chain, later);
	if (doubtful == 0)
		return;
	struct chain_link *links = chain->links.items;
	chain->links.count -= doubtful;
	memmove(links, links + doubtful, chain->links.count * sizeof *links);
	chain->cut = true;
}

bool chain_equals(const struct chain *a, const struct chain *b)
{
	if (a->links.count != b->links.count)
		return false;
	for (size_t i = 0; i < a->links.count; i++)
		if (a->links.items[i].frame != b->links.items[i].frame ||
		    a->links.items[i].code != b->links.items[i].code)
			return false;
	return true;
}
