#include "runtime/python/frame_chain.h"

#include "base/macros.h"

enum {
	DEPTH_LIMIT = 1 << 14,
	REFERENCE_TAG_MASK = 3,	 /* from 3.14, references on the stack carry flags */
	FRAME_EXECUTING = 0,	 /* 3.10's f_state */
	STACK_IN_REGISTERS = -1, /* the stack top of a frame that runs, or is calling C */
};

struct chain_walker {
	struct frame_chain *chain;
	struct python_memory target;
	struct chain_options options;
	size_t first;	   /* the state's first link */
	size_t unanchored; /* the first link whose call of the evaluation loop has not been met */
	uint64_t cframe;
	uint64_t collector_frame;
};

static void anchor_links(struct chain_walker *walker, uint64_t anchor)
{
	for (; walker->unanchored < walker->chain->links.count; walker->unanchored++)
		walker->chain->links.items[walker->unanchored].anchor = anchor;
}

/* Before 3.12 the anchors are the cframes, which form a linked list of their own. */
static void anchor_to_cframe(struct chain_walker *walker)
{
	anchor_links(walker, walker->cframe);
	if (walker->options.anchors)
		walker->cframe = python_read_word(walker->target, walker->cframe,
						  walker->target.layout->at.cframe.previous);
}

/*
 * The top frame's address and the frames are copied at different moments. Frames that had returned
 * by the second are dropped, or they would be joined to newer calls.
 */
static void drop_returned_links(struct chain_walker *walker)
{
	walker->chain->links.count = walker->unanchored = walker->first;
}

static struct chain_link link_of(const struct python_layout *layout, uint64_t address,
				 const uint8_t *frame)
{
	const struct python_offsets *at = &layout->at;
	return (struct chain_link){
		.frame = address,
		.previous = word_at(frame, at->frame.previous),
		.code = word_at(frame, at->frame.code) & ~(uint64_t)REFERENCE_TAG_MASK,
		.instruction = layout->frames_are_objects
				       ? (uint64_t)(int64_t)int_at(frame, at->frame.instruction)
				       : word_at(frame, at->frame.instruction),
		.copy_index = at->frame.copy_index ? int_at(frame, at->frame.copy_index) : 0,
		.in_generator = at->frame.owner && frame[at->frame.owner] == FRAME_OWNER_GENERATOR,
	};
}

static bool marks_call_from_c(const struct python_layout *layout, const uint8_t *frame)
{
	return layout->entry_owner && frame[layout->at.frame.owner] >= layout->entry_owner;
}

bool frame_chain_read_link(struct python_memory target, uint64_t address, struct chain_link *link)
{
	const struct python_offsets *at = &target.layout->at;
	uint8_t frame[PYTHON_HEADER_LIMIT];
	if (!address || !memory_read(target.memory, address, frame, (size_t)at->frame.size))
		return false;
	*link = link_of(target.layout, address, frame);
	if (marks_call_from_c(target.layout, frame))
		link->code = 0;
	return true;
}

static void add_link(struct chain_walker *walker, uint64_t address, const uint8_t *frame)
{
	const struct python_offsets *at = &walker->target.layout->at;
	struct chain_link link = link_of(walker->target.layout, address, frame);
	link.runs_collector = address == walker->collector_frame;
	if (!walker->options.held && at->frame.stack_top &&
	    walker->unanchored < walker->chain->links.count &&
	    int_at(frame, at->frame.stack_top) == STACK_IN_REGISTERS)
		drop_returned_links(walker);
	if (link.code)
		array_push(&walker->chain->links, link);
	else
		drop_returned_links(walker);
}

/*
 * throw() puts the generators that it passes through in the chain, but no evaluation loop runs
 * them. They are still at their "yield from" or await, where the argument is 1 from 3.13.
 */
static bool is_thrown_through(const struct chain_walker *walker, const uint8_t *frame)
{
	const struct python_layout *layout = walker->target.layout;
	size_t count = walker->chain->links.count;
	if (!walker->options.anchors || !layout->yield_opcode || count == walker->first ||
	    count != walker->unanchored || frame[layout->at.frame.owner] != FRAME_OWNER_GENERATOR)
		return false;
	struct {
		uint8_t opcode, argument;
	} yield;
	uint64_t address = word_at(frame, layout->at.frame.instruction) -
			   layout->stops_after_yield * sizeof yield;
	return memory_read(walker->target.memory, address, &yield, sizeof yield) &&
	       yield.opcode == layout->yield_opcode &&
	       (!layout->stops_after_yield || yield.argument == 1);
}

/* Returns whether the chain may end with this frame. */
static bool add_frame(struct chain_walker *walker, uint64_t address, const uint8_t *frame)
{
	const struct python_layout *layout = walker->target.layout;
	const struct python_offsets *at = &layout->at;
	if (marks_call_from_c(layout, frame)) {
		anchor_links(walker, address);
		return frame[at->frame.owner] == layout->entry_owner;
	}
	if (is_thrown_through(walker, frame)) {
		uint64_t callee_anchor = walker->chain->links.items[walker->unanchored - 1].anchor;
		add_link(walker, address, frame);
		anchor_links(walker, callee_anchor);
		return walker->options.held;
	}
	add_link(walker, address, frame);
	if (layout->frames_are_objects) {
		anchor_to_cframe(walker);
		return walker->options.held || frame[at->frame.state] == FRAME_EXECUTING;
	}
	if (!at->frame.is_entry || !frame[at->frame.is_entry])
		return false;
	anchor_to_cframe(walker);
	/* A generator forgets its caller when it yields. */
	return walker->options.held || frame[at->frame.owner] != FRAME_OWNER_GENERATOR;
}

static uint64_t top_frame(struct chain_walker *walker, uint64_t state)
{
	const struct python_offsets *at = &walker->target.layout->at;
	if (at->thread.cframe)
		walker->cframe = python_read_word(walker->target, state, at->thread.cframe);
	if (at->thread.frame)
		return python_read_word(walker->target, state, at->thread.frame);
	return python_read_word(walker->target, walker->cframe, at->cframe.frame);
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
static void realign_cframes(struct chain_walker *walker, uint64_t state)
{
	struct chain_link *links = walker->chain->links.items + walker->first;
	size_t count = walker->chain->links.count - walker->first;
	if (!walker->cframe) {
		for (size_t i = count; i-- > 1;)
			links[i].anchor = links[i - 1].anchor;
	} else if (walker->cframe - state >= PYTHON_HEADER_LIMIT) {
		for (size_t i = 0; i < count; i++)
			links[i].anchor = i + 1 < count ? links[i + 1].anchor : walker->cframe;
	}
}

bool frame_chain_walk(struct frame_chain *chain, struct python_memory target,
		      const struct thread_state *state, struct chain_options options)
{
	const struct python_offsets *at = &target.layout->at;
	struct chain_walker walker = {
		.chain = chain,
		.target = target,
		.options = options,
		.first = chain->links.count,
		.unanchored = chain->links.count,
		.collector_frame = collector_frame(target, state->interpreter),
	};
	uint64_t address = top_frame(&walker, state->address);
	uint64_t cycle_mark = 0; /* Brent's cycle detection: moved at each power of two */
	bool at_root = true;
	for (size_t steps = 1; address; steps++) {
		uint8_t frame[PYTHON_HEADER_LIMIT];
		if (address == cycle_mark ||
		    !memory_read(target.memory, address, frame, (size_t)at->frame.size))
			return false;
		if (walker.first + steps > DEPTH_LIMIT) {
			chain->truncated = true;
			return true;
		}
		if (powerof2(steps))
			cycle_mark = address;
		at_root = add_frame(&walker, address, frame);
		if (options.known && frame_chain_equals(chain, options.known) &&
		    chain->links.count > 0)
			return true;
		address = word_at(frame, at->frame.previous);
	}
	if (target.layout->frames_are_objects && options.anchors &&
	    chain->links.count > walker.first)
		realign_cframes(&walker, state->address);
	return at_root;
}

/* A generator's frame lies apart from its caller's and its callee's, and is copied apart too. */
static bool lies_apart_from_caller(const struct frame_chain *chain, size_t i)
{
	const struct chain_link *links = chain->links.items;
	return links[i].in_generator || (i + 1 < chain->links.count && links[i + 1].in_generator);
}

/* How many links, from the leaf, may have been replaced since the first copy. */
static size_t count_replaced(const struct frame_chain *chain, struct python_memory later)
{
	for (size_t i = chain->links.count; i-- > 0;) {
		const struct chain_link *link = &chain->links.items[i];
		struct chain_link now = {0};
		frame_chain_read_link(later, link->frame, &now);
		/* A generator that has yielded has no caller. */
		bool has_moved = now.previous && now.previous != link->previous;
		if ((now.code != link->code || has_moved) && lies_apart_from_caller(chain, i))
			return MIN(i + 1, chain->links.count - 1);
		if (now.code != link->code && now.code)
			return i;
	}
	return 0;
}

void frame_chain_confirm(struct frame_chain *chain, struct python_memory later)
{
	size_t replaced = count_replaced(chain, later);
	if (replaced == 0)
		return;
	struct chain_link *links = chain->links.items;
	chain->links.count -= replaced;
	memmove(links, links + replaced, chain->links.count * sizeof *links);
	chain->leaves_dropped = true;
}

bool frame_chain_equals(const struct frame_chain *a, const struct frame_chain *b)
{
	if (a->links.count != b->links.count)
		return false;
	for (size_t i = 0; i < a->links.count; i++)
		if (a->links.items[i].frame != b->links.items[i].frame ||
		    a->links.items[i].code != b->links.items[i].code)
			return false;
	return true;
}
