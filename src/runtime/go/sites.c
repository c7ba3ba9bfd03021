#include "runtime/go/sites.h"

#include "base/alloc.h"
#include "runtime/go/operands.h"

#include <ctype.h>

enum { MOST_SITES = 1 << 17, ARRIVAL_BITS = 2 };

#define RUNTIME_PREFIX "runtime."

bool go_sites_init(struct go_sites *sites, struct image *image, const struct go_table *table)
{
	/* The id that marks wrappers differs between versions, but this function always has it. */
	struct go_function function = {0};
	bool found = go_table_find_named(table, "runtime.deferreturn", &function);
	*sites = (struct go_sites){.image = image, .table = table, .wrapper_id = function.id};
	return found && function.id != 0;
}

void go_sites_deinit(struct go_sites *sites)
{
	map_for_each (slot, &sites->sites) {
		struct go_site *site = slot->value;
		array_deinit(&site->shown);
		locations_deinit(&site->locations);
		free(site);
	}
	map_for_each (slot, &sites->entries)
		free(slot->value);
	map_deinit(&sites->sites);
	map_deinit(&sites->entries);
}

void go_sites_trim(struct go_sites *sites)
{
	if (sites->sites.count + sites->entries.count > MOST_SITES)
		go_sites_deinit(sites);
}

/* Since Go 1.25, which shows them in tracebacks. */
static bool runs_finalizers(const char *name)
{
	return go_name_is(name, "runtime.runFinalizers") || go_name_is(name, "runtime.runCleanups");
}

static enum go_role role_of(const char *name)
{
	if (!starts_with(name, RUNTIME_PREFIX))
		return GO_ROLE_OWN;
	if (go_name_is(name, "runtime.main") || go_name_is(name, "runtime.corostart"))
		return GO_ROLE_HOST;
	return runs_finalizers(name) || go_name_is(name, "runtime.runfinq") ? GO_ROLE_FINALIZER
									    : GO_ROLE_RUNTIME;
}

/* Such as "Gosched" and "(*Frames).Next", but not "GC.func1". */
static bool is_exported(const char *name)
{
	const char *method = strrchr(name, '.');
	return isupper((unsigned char)name[strspn(name, "(*")]) &&
	       (!method || isupper((unsigned char)method[1]));
}

static bool starts_panic(const char *name)
{
	return go_name_is(name, "runtime.gopanic") || go_name_is(name, "runtime.sigpanic") ||
	       go_name_is(name, "runtime.panicwrap");
}

/* A signal handler makes it look as if these had been called. */
static bool is_injected(const char *name)
{
	return go_name_is(name, "runtime.asyncPreempt") || go_name_is(name, "runtime.sigpanic") ||
	       go_name_is(name, "runtime.debugCallV2");
}

static bool is_shown(const struct go_sites *sites, const struct go_inlined_call *call,
		     bool has_panicked)
{
	if (call->id == sites->wrapper_id && !has_panicked)
		return false;
	if (!starts_with(call->name, RUNTIME_PREFIX))
		return strchr(call->name, '.');
	return is_exported(call->name + strlen(RUNTIME_PREFIX)) || runs_finalizers(call->name) ||
	       go_name_is(call->name, "runtime.gopanic");
}

static struct stack_frame frame_of_location(const struct source_location *location)
{
	return stack_frame_at_line("native", location->function, location->path ?: "",
				   location->line);
}

/*
 * A native frame stands for an inlined call together with all that it is inlined into. So a call
 * that is shown within one that is not, as in the wrapper of a go statement, goes by its name.
 */
static void list_shown(const struct go_sites *sites, const struct go_function *function,
		       bool has_panicked, struct go_site *site)
{
	struct {
		uint64_t address;
		bool is_shown;
	} calls[MAX_LOCATIONS];
	size_t count = 0, outer_part = 0;
	uint64_t address = site->whole.address;
	for (bool is_inlined = true; is_inlined; count++) {
		struct go_inlined_call call;
		is_inlined = count < MAX_LOCATIONS - 1 &&
			     go_table_inlined_at(sites->table, function, address, &call);
		if (!is_inlined)
			call = (struct go_inlined_call){go_table_name(sites->table, function),
							.id = function->id};
		calls[count].address = address;
		calls[count].is_shown = is_shown(sites, &call, has_panicked);
		if (!calls[count].is_shown)
			outer_part = count + 1;
		has_panicked = starts_panic(call.name);
		address = call.address;
	}

	for (size_t i = 0; i < outer_part; i++) {
		if (!calls[i].is_shown)
			continue;
		if (site->locations.list.count == 0)
			go_table_describe(sites->table, site->whole.address, &site->locations);
		if (i < site->locations.list.count)
			array_push(&site->shown, frame_of_location(&site->locations.list.items[i]));
	}
	if (outer_part < count) {
		site->outer_part =
			(struct native_frame){sites->image, .address = calls[outer_part].address};
		array_push(&site->shown, (struct stack_frame){.native = &site->outer_part});
	}
}

/* Its name, or NULL. */
static const char *find_function(const struct go_sites *sites, uint64_t pc,
				 struct go_function *function)
{
	return go_table_find(sites->table, pc, function) ? go_table_name(sites->table, function)
							 : NULL;
}

static struct go_site *make_site(const struct go_sites *sites, uint64_t pc, unsigned arrival)
{
	struct go_function function;
	const char *name = find_function(sites, pc, &function);
	if (!name)
		return NULL;
	bool follows_call = !(arrival & GO_INTERRUPTED) && pc != function.entry;
	struct go_site *site = xcalloc(1, sizeof *site);
	*site = (struct go_site){
		.frame_size = go_table_frame_size(sites->table, &function, pc),
		.is_root = function.flags & GO_FLAG_TOP_FRAME,
		/* cgocallback leaves a proper frame on both stacks. */
		.switches_stacks = function.flags & GO_FLAG_WRITES_SP &&
				   !go_name_is(name, "runtime.cgocallback"),
		.role = role_of(name),
		.caller_arrival = (is_injected(name) ? GO_INTERRUPTED : 0) |
				  (starts_panic(name) ? GO_PANICKED : 0),
		.whole = {sites->image, .address = pc - follows_call},
	};
	list_shown(sites, &function, arrival & GO_PANICKED, site);
	return site;
}

const struct go_site *go_site_at(struct go_sites *sites, uint64_t pc, unsigned arrival)
{
	if (pc > UINT64_MAX >> ARRIVAL_BITS)
		return NULL;
	uint64_t key = pc << ARRIVAL_BITS | arrival;
	struct go_site *site = map_get(&sites->sites, key);
	if (!site && (site = make_site(sites, pc, arrival)))
		map_put(&sites->sites, key, site);
	return site;
}

/* The function that a wrapper calls, if that is plain to see; otherwise the wrapper. */
static struct go_function unwrap(const struct go_sites *sites, struct go_function wrapper)
{
	if (wrapper.id != sites->wrapper_id || go_table_has_inlined_calls(sites->table, &wrapper))
		return wrapper;
	AUTO_ARRAY address_list callees = {0};
	go_list_callees(go_code_of(sites->image, &wrapper), &callees);
	struct go_function wrapped = wrapper, callee;
	size_t count = 0;
	array_for_each (address, &callees) {
		const char *name = find_function(sites, *address, &callee);
		if (name && callee.entry == *address && role_of(name) == GO_ROLE_OWN) {
			wrapped = callee;
			count++;
		}
	}
	return count == 1 && wrapped.id != sites->wrapper_id ? wrapped : wrapper;
}

const struct go_entry *go_entry_at(struct go_sites *sites, uint64_t pc)
{
	struct go_entry *entry = map_get(&sites->entries, pc);
	struct go_function function;
	const char *name = entry ? NULL : find_function(sites, pc, &function);
	if (!name)
		return entry;
	function = unwrap(sites, function);
	entry = xcalloc(1, sizeof *entry);
	*entry = (struct go_entry){
		role_of(name), function.end, {sites->image, .address = function.entry}};
	map_put(&sites->entries, pc, entry);
	return entry;
}
