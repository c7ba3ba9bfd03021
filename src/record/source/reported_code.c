#include "record/source/reported_code.h"

#include "base/alloc.h"
#include "target/reported_mappings.h"

struct reported_code {
	size_t users;
	struct mapping_source *mappings;
	struct address_space *space; /* which owns the mappings; NULL until it is needed */
	bool is_current;
};

static struct reported_code *wrap(struct mapping_source *mappings)
{
	struct reported_code *code = xcalloc(1, sizeof *code);
	*code = (struct reported_code){.users = 1, .mappings = mappings};
	return code;
}

struct reported_code *reported_code_create(pid_t pid, pid_t ancestor)
{
	return wrap(reported_mappings_create(pid, ancestor));
}

struct reported_code *reported_code_read(pid_t pid, pid_t tid)
{
	struct reported_code *code = reported_code_create(pid, tid);
	if (reported_mappings_read(code->mappings, tid))
		return code;
	reported_code_release(code);
	return NULL;
}

struct reported_code *reported_code_share(struct reported_code *code)
{
	if (code)
		code->users++;
	return code;
}

void reported_code_release(struct reported_code *code)
{
	if (!code || --code->users > 0)
		return;
	if (code->space)
		address_space_destroy(code->space);
	else
		code->mappings->destroy(code->mappings);
	free(code);
}

void reported_code_map(struct reported_code **code, pid_t pid, struct mapping mapping)
{
	if ((*code)->users > 1) {
		(*code)->users--;
		*code = wrap(reported_mappings_copy((*code)->mappings, pid));
	}
	reported_mappings_add((*code)->mappings, mapping);
	(*code)->is_current = false;
}

struct address_space *reported_code_space(struct reported_code *code, struct image_pool *images,
					  pid_t tid)
{
	if (!code->space)
		code->space = address_space_create(images, code->mappings);
	if (!code->is_current)
		code->is_current = address_space_refresh(code->space, tid);
	return code->space;
}
