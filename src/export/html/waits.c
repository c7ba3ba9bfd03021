#include "export/html/waits.h"

#include "analysis/waits.h"
#include "base/cleanup.h"
#include "export/html/columns.h"

static json_t *pack_holders(const struct timeline *timeline, const struct numbering *numbering)
{
	struct packed_table table = {
		.names = {"start", "length", "pid", "stack", "waitsOn", "holder", "tid", "count"}};
	array_for_each (span, &timeline->holders)
		packed_table_add(&table, span->start_usec, span->end_usec - span->start_usec,
				 span->pid, numbering->stack_ids[span->stack], span->waits_on,
				 numbering->stack_ids[span->holder_stack], span->holder_tid,
				 span->count);
	return packed_table_finish(&table);
}

/* The strings that name locks. */
static json_t *pack_locks(const struct profile *profile)
{
	json_t *locks = json_array();
	AUTO(interner_deinit) struct interner seen = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		string_id id = profile_entry(profile, row)->activity.waits_on;
		uint32_t known = interner_count(&seen);
		if (interner_add(&seen, &id, sizeof id) > known &&
		    wait_kind_of(profile_string(profile, id)) != WAIT_NO_LOCK)
			json_array_append_new(locks, json_integer(id));
	}
	return locks;
}

json_t *pack_waits(const struct profile *profile, const struct numbering *numbering)
{
	return json_pack("{so so}", "holders", pack_holders(&profile->timeline, numbering), "locks",
			 pack_locks(profile));
}
