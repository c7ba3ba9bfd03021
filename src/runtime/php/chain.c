#include "runtime/php/chain.h"

#include "base/macros.h"

#include <string.h>

enum { MOST_LINKS = 1 << 16 };

/* While an exception unwinds a frame, that stands at EG(exception_op), after its true opline. */
static struct php_link link_of(const struct php_engine *engine, const struct memory *memory,
			       uint64_t frame, const struct zend_frame_head *head)
{
	bool is_unwinding = head->opline - engine->executor < engine->executor_size;
	return (struct php_link){
		.frame = frame,
		.function = head->function,
		.opline = is_unwinding ? read_word(memory, head->opline - sizeof(uint64_t))
				       : head->opline,
		.is_entry = head->call_info & ZEND_CALL_TOP,
		.is_script = head->call_info & ZEND_CALL_CODE,
	};
}

/*
 * With `yield from`, the innermost generator runs, and its caller is a placeholder inside the
 * outermost one. The others are in no chain, and share its call of execute_ex.
 */
static bool add_delegators(struct php_chain *chain, const struct php_engine *engine,
			   const struct memory *memory, uint64_t generator)
{
	size_t first = chain->links.count;
	for (uint64_t delegate;
	     (delegate = read_word(memory, generator + PHP_GENERATOR_DELEGATE_AT));
	     generator = delegate) {
		uint64_t frame = read_word(memory, generator + PHP_GENERATOR_FRAME_AT);
		struct zend_frame_head head;
		if (chain->links.count == MOST_LINKS ||
		    !memory_read(memory, frame, &head, sizeof head)) {
			chain->links.count = first;
			return false;
		}
		struct php_link link = link_of(engine, memory, frame, &head);
		link.is_entry = chain->links.count == first;
		link.is_delegating = true;
		array_push(&chain->links, link);
	}
	struct php_link *links = chain->links.items;
	if (first > 0 && chain->links.count > first)
		links[first - 1].is_entry = false;
	for (size_t low = first, end = chain->links.count; low + 1 < end; low++, end--)
		SWAP(links[low], links[end - 1]);
	return true;
}

/* Returns false for garbage. Any other frame without a function is the engine's own filler. */
static bool add_frame(struct php_chain *chain, const struct php_engine *engine,
		      const struct memory *memory, uint64_t frame, struct zend_frame_head *head)
{
	if (frame % sizeof(uint64_t) != 0 || !memory_read(memory, frame, head, sizeof *head))
		return false;
	if (head->function)
		array_push(&chain->links, link_of(engine, memory, frame, head));
	else if (frame - head->object < PHP_MOST_GENERATOR_BYTES)
		return add_delegators(chain, engine, memory, head->object);
	return true;
}

/* Keeps one round of a cycle of so many links. */
static void cut_cycle(struct php_chain *chain, size_t length)
{
	const struct php_link *links = chain->links.items;
	size_t end = length;
	while (end < chain->links.count && links[end].frame != links[end - length].frame)
		end++;
	chain->links.count = end;
}

void php_chain_read(struct php_chain *chain, const struct php_engine *engine,
		    const struct memory *memory)
{
	*chain = (struct php_chain){.links = chain->links};
	chain->links.count = 0;
	uint64_t frame = read_word(memory, engine->executor + engine->layout->current_frame_at);
	/* By Brent's method, a cycle comes back to the frame of the latest power of two. */
	uint64_t milestone = 0;
	size_t links_before = 0;
	for (size_t steps = 1; frame && !chain->is_too_long; steps++) {
		struct zend_frame_head head;
		size_t count = chain->links.count;
		if (frame == milestone)
			cut_cycle(chain, count - links_before);
		chain->is_broken =
			frame == milestone || !add_frame(chain, engine, memory, frame, &head);
		if (chain->is_broken)
			return;
		if (powerof2(steps)) {
			milestone = frame;
			links_before = count;
		}
		frame = head.previous;
		chain->is_too_long = frame && MAX(steps, chain->links.count) >= MOST_LINKS;
	}
}

bool php_chain_confirm(struct php_chain *chain, const struct php_chain *later)
{
	struct php_link *links = chain->links.items;
	size_t dropped = chain->links.count;
	for (size_t other = later->links.count; dropped > 0 && other > 0; other--) {
		const struct php_link *link = &links[dropped - 1];
		const struct php_link *again = &later->links.items[other - 1];
		if (link->frame != again->frame || link->function != again->function)
			break;
		dropped--;
		if (link->opline != again->opline)
			break;
	}
	if (dropped == 0)
		return true;
	chain->links.count -= dropped;
	memmove(links, links + dropped, chain->links.count * sizeof *links);
	return false;
}
