#include "analysis/carry_over.h"

#include "base/hash.h"

struct alike_list {
	size_t first, last; /* from 1, or 0 */
};

static uint64_t digest_stack(const struct catalog *catalog, stack_id id)
{
	struct stack stack = catalog_stack(catalog, id);
	uint64_t digest = 0;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = catalog_frame(catalog, stack.frames[i]);
		const char *function = catalog_string(catalog, frame->function);
		digest = hash_mix(digest, hash_bytes(function, strlen(function)));
		digest = hash_mix(digest, (uint32_t)frame->line);
	}
	return digest;
}

struct block_looks block_looks_of(const struct run *run, const struct heap_event *allocation,
				  stack_digests *digests)
{
	array_extend(digests, (size_t)allocation->stack + 1);
	uint64_t *digest = &digests->items[allocation->stack];
	if (!*digest)
		*digest = digest_stack(&run->catalog, allocation->stack);
	const struct run_thread *thread = run_thread(run, allocation->thread);
	return (struct block_looks){thread->pid, thread->tid, allocation->size, allocation->bytes,
				    *digest};
}

static size_t key_size(enum likeness likeness)
{
	return likeness == WITH_STACK ? sizeof(struct block_looks)
				      : offsetof(struct block_looks, stack_digest);
}

static struct carried_block *block_at(const struct carry_over *carry, size_t number)
{
	return &carry->blocks.items[number - 1];
}

void carry_over_init(struct carry_over *carry)
{
	*carry = (struct carry_over){0};
	for (int likeness = 0; likeness < LIKENESSES; likeness++)
		carry->alike[likeness] = TABLE_OF(struct alike_list);
}

void carry_over_deinit(struct carry_over *carry)
{
	array_deinit(&carry->blocks);
	for (int likeness = 0; likeness < LIKENESSES; likeness++)
		table_deinit(&carry->alike[likeness]);
}

void carry_over_add(struct carry_over *carry, struct block_looks looks, int64_t born_usec)
{
	array_push(&carry->blocks, (struct carried_block){born_usec, .pid = looks.pid});
	for (int likeness = 0; likeness < LIKENESSES; likeness++) {
		struct alike_list *list =
			table_at(&carry->alike[likeness], &looks, key_size(likeness));
		if (list->last) {
			block_at(carry, list->last)->next_alike[likeness] = carry->blocks.count;
			carry->any_alike |= likeness == WITH_STACK;
		} else {
			list->first = carry->blocks.count;
		}
		list->last = carry->blocks.count;
	}
}

static size_t first_unclaimed(struct carry_over *carry, const struct block_looks *looks,
			      enum likeness likeness)
{
	struct alike_list *list = table_find(&carry->alike[likeness], looks, key_size(likeness));
	if (!list)
		return 0;
	while (list->first && block_at(carry, list->first)->claimed)
		list->first = block_at(carry, list->first)->next_alike[likeness];
	return list->first;
}

int64_t carry_over_claim(struct carry_over *carry, struct block_looks looks)
{
	size_t number = first_unclaimed(carry, &looks, WITH_STACK)
				?: first_unclaimed(carry, &looks, WITHOUT_STACK);
	if (!number)
		return BEFORE_THE_RECORDING;
	/* Each process restates its own blocks. */
	carry->out_of_order |= number < carry->last_claimed &&
			       block_at(carry, carry->last_claimed)->pid == looks.pid;
	carry->last_claimed = number;
	block_at(carry, number)->claimed = true;
	return block_at(carry, number)->born_usec;
}
