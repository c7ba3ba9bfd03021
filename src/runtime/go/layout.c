#include "runtime/go/layout.h"

#include "base/macros.h"
#include "runtime/go/types.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

#define MEMBER(name) [offsetof(struct go_g, name) / WORD]

static const struct member_name {
	const char *field, *inner_field;
	bool is_optional;
} member_names[GO_G_MEMBERS] = {
	MEMBER(stack_low) = {.field = "stack", .inner_field = "lo"},
	MEMBER(stack_high) = {.field = "stack", .inner_field = "hi"},
	MEMBER(m) = {.field = "m"},
	MEMBER(saved_sp) = {.field = "sched", .inner_field = "sp"},
	MEMBER(saved_pc) = {.field = "sched", .inner_field = "pc"},
	MEMBER(saved_link) = {.field = "sched", .inner_field = "lr"},
	MEMBER(syscall_sp) = {.field = "syscallsp"},
	MEMBER(syscall_pc) = {.field = "syscallpc"},
	MEMBER(status) = {.field = "atomicstatus"},
	MEMBER(wait_reason) = {.field = "waitreason"},
	MEMBER(id) = {.field = "goid"},
	MEMBER(stops) = {.field = "trackingSeq", .is_optional = true},
	MEMBER(creator_pc) = {.field = "gopc"},
	MEMBER(start_pc) = {.field = "startpc"},
};

static struct go_field field_of_type(const struct memory *memory, uint64_t type, const char *name)
{
	AUTO_ARRAY go_field_list fields = go_type_fields(memory, type);
	return go_field_named(&fields, name);
}

static struct go_field find_member(const struct memory *memory, const go_field_list *fields,
				   const struct member_name *name)
{
	struct go_field outer = go_field_named(fields, name->field);
	if (!name->inner_field)
		return outer;
	struct go_field inner = field_of_type(memory, outer.type, name->inner_field);
	inner.offset += outer.offset;
	return inner;
}

/* From 1.26 the semaphore's address is kept twice, in a struct; `vu` is always set. */
static void read_sudog(struct g_layout *layout, const struct memory *memory, uint64_t pointer_type,
		       int shift)
{
	AUTO_ARRAY go_field_list fields =
		go_type_fields(memory, go_type_pointed_to(memory, pointer_type));
	struct go_field element = go_field_named(&fields, "elem");
	layout->g_in_sudog = go_field_named(&fields, "g").offset >> shift;
	layout->semaphore_in_sudog =
		(element.offset + field_of_type(memory, element.type, "vu").offset) >> shift;
}

bool g_layout_read(struct g_layout *layout, const struct memory *memory, uint64_t type)
{
	AUTO_ARRAY go_field_list fields = go_type_fields(memory, go_type_pointed_to(memory, type));
	/* Before 1.19, the lowest bit of an offset is a flag. */
	uint64_t stack_type = go_field_named(&fields, "stack").type;
	int shift = field_of_type(memory, stack_type, "hi").offset == 2 * (uint64_t)WORD;

	*layout = (struct g_layout){0};
	for (size_t i = 0; i < GO_G_MEMBERS; i++) {
		struct go_field field = find_member(memory, &fields, &member_names[i]);
		if (!field.type && member_names[i].is_optional)
			continue;
		uint64_t offset = field.offset >> shift, size = go_type_size(memory, field.type);
		if (size == 0 || size > WORD || offset > GO_LARGEST_G - size)
			return false;
		layout->members[i].offset = (uint16_t)offset;
		layout->members[i].size = (uint16_t)size;
		layout->size = MAX(layout->size, offset + size);
	}
	read_sudog(layout, memory, go_field_named(&fields, "waiting").type, shift);
	uint64_t m_type = go_type_pointed_to(memory, go_field_named(&fields, "m").type);
	struct go_field tid = field_of_type(memory, m_type, "procid");
	layout->tid_in_m = tid.offset >> shift;
	return go_type_size(memory, tid.type) == WORD;
}

struct g_member g_layout_sign(const struct g_layout *layout)
{
	struct g_member stops = layout->members MEMBER(stops);
	return stops.size ? stops : layout->members MEMBER(saved_sp);
}

struct go_g g_layout_decode(const struct g_layout *layout, const uint8_t *bytes)
{
	uint64_t words[GO_G_MEMBERS] = {0};
	for (size_t i = 0; i < GO_G_MEMBERS; i++)
		memcpy(&words[i], bytes + layout->members[i].offset, layout->members[i].size);
	struct go_g g;
	memcpy(&g, words, sizeof g);
	return g;
}
