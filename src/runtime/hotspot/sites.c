#include "runtime/hotspot/sites.h"

#include "base/alloc.h"
#include "runtime/file_bytes.h"
#include "runtime/hotspot/inlining.h"
#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/nmethod.h"

enum { MOST_CACHED_BYTES = 48 << 20, MOST_CODELETS = 4096 };
enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };

bool hotspot_sites_init(struct hotspot_sites *sites, const struct hotspot_vm *vm)
{
	*sites = (struct hotspot_sites){.methods.vm = vm};
	return hotspot_blobs_init(&sites->blobs, vm);
}

static void clear(struct hotspot_sites *sites)
{
	array_for_each (site, &sites->all) {
		array_deinit(&(*site)->lines);
		free(*site);
	}
	array_deinit(&sites->all);
	map_deinit(&sites->by_pc);
	map_deinit(&sites->known_targets);
	sites->bytes = 0;
	hotspot_blobs_clear(&sites->blobs);
	hotspot_methods_clear(&sites->methods);
}

void hotspot_sites_deinit(struct hotspot_sites *sites)
{
	clear(sites);
	array_deinit(&sites->entry_codelets);
	hotspot_blobs_deinit(&sites->blobs);
}

void hotspot_sites_begin(struct hotspot_sites *sites, int64_t sampled_nsec)
{
	if (sites->bytes + sites->blobs.bytes + sites->methods.bytes > MOST_CACHED_BYTES)
		clear(sites);
	sites->sampled_nsec = sites->methods.sampled_nsec = sampled_nsec;
}

static bool follows_call(const struct hotspot_site *site)
{
	for (uint64_t length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
		struct hotspot_instruction call =
			hotspot_decode(site->blob->code, site->pc - length);
		if (call.effect == HOTSPOT_CALL && call.next == site->pc)
			return true;
	}
	return false;
}

static void describe(const struct hotspot_vm *vm, struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	if (!blob->method)
		return;
	bool is_safepoint = hotspot_exact_scope(vm, blob, site->pc);
	site->is_deoptimized =
		site->pc == blob->deopt_handlers[0] || site->pc == blob->deopt_handlers[1];
	/* A wrapper gives the JVM an address of its own choice. */
	site->can_be_returned_to = is_safepoint || site->is_deoptimized ||
				   blob->kind == BLOB_NATIVE_WRAPPER || follows_call(site);
	site->depth = is_safepoint || site->is_deoptimized
			      ? blob->frame_bytes
			      : hotspot_frame_depth(vm, blob, site->pc);
}

struct hotspot_site *hotspot_sites_find(struct hotspot_sites *sites, uint64_t pc)
{
	struct hotspot_site *site = map_get(&sites->by_pc, pc);
	if (site && !site->blob->is_gone) {
		hotspot_blobs_use(&sites->blobs, site->blob, sites->sampled_nsec);
		if (sites->checks_at_once)
			hotspot_blobs_check(&sites->blobs);
		if (!site->blob->is_gone)
			return site;
	}
	struct hotspot_blob *blob = hotspot_blobs_find(&sites->blobs, pc);
	if (!blob)
		return NULL;
	site = xcalloc(1, sizeof *site);
	*site = (struct hotspot_site){.blob = blob, .pc = pc};
	describe(sites->blobs.vm, site);
	map_put(&sites->by_pc, pc, site);
	array_push(&sites->all, site);
	sites->bytes += sizeof *site + 2 * sizeof(struct map_slot);
	return site;
}

bool hotspot_sites_confirm(struct hotspot_sites *sites)
{
	sites->checks_at_once = !hotspot_blobs_check(&sites->blobs);
	return !sites->checks_at_once;
}

static void add_line(struct hotspot_sites *sites, struct hotspot_site *site,
		     struct hotspot_scope scope)
{
	struct hotspot_method *method = hotspot_methods_find(&sites->methods, scope.method);
	site->is_named &= method != NULL;
	array_push(&site->lines, method ? hotspot_method_line(method, scope.bytecode_index) : NULL);
}

const hotspot_line_list *hotspot_site_lines(struct hotspot_sites *sites, struct hotspot_site *site)
{
	const struct hotspot_vm *vm = sites->blobs.vm;
	const struct hotspot_blob *blob = site->blob;
	if (site->is_named)
		return &site->lines;
	site->lines.count = 0;
	site->is_named = true;
	struct hotspot_scope scope = {.method = blob->method};
	if (blob->kind == BLOB_COMPILED)
		scope.caller = hotspot_exact_scope(vm, blob, site->pc)
				       ?: hotspot_estimate_scope(&sites->blobs, blob, site->pc,
								 &sites->known_targets);
	if (!scope.caller)
		add_line(sites, site, scope);
	while (scope.caller && site->lines.count < HOTSPOT_MOST_SCOPES) {
		scope = hotspot_scope_at(vm, blob, scope.caller);
		add_line(sites, site, scope);
	}
	/* The chain must end in the method that was compiled, or else none of it can be trusted. */
	if (scope.method != blob->method) {
		site->lines.count = 0;
		array_push(&site->lines, NULL);
		add_line(sites, site, (struct hotspot_scope){blob->method, UINT32_MAX, 0});
	}
	sites->bytes += site->is_named * site->lines.capacity * sizeof(void *);
	return &site->lines;
}

static void list_entry_codelets(struct hotspot_sites *sites, const struct image *code)
{
	const struct hotspot_vm *vm = sites->blobs.vm;
	uint64_t queue = hotspot_read(vm, 0, vm->layout.global.interpreter);
	uint64_t at = hotspot_read(vm, queue, vm->layout.codelet.buffer);
	uint64_t end = at + hotspot_read(vm, queue, vm->layout.codelet.end);
	for (int i = 0; at < end && i < MOST_CODELETS; i++) {
		struct bytes codelet = file_bytes_at(code, at);
		uint64_t size = hotspot_get(codelet, vm->layout.codelet.size);
		uint64_t description = hotspot_get(codelet, vm->layout.codelet.description);
		if (size > codelet.size)
			return;
		if (starts_with(hotspot_literal(vm->runtime, description), "method entry point"))
			array_push(&sites->entry_codelets, (struct hotspot_extent){at, size});
		at += size;
	}
}

const struct hotspot_extent *hotspot_entry_codelet(struct hotspot_sites *sites,
						   const struct hotspot_site *site)
{
	if (sites->entry_codelets.count == 0)
		list_entry_codelets(sites, site->blob->code);
	array_for_each (codelet, &sites->entry_codelets)
		if (site->pc - codelet->address < codelet->size)
			return codelet;
	return NULL;
}
