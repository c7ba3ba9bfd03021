#include "runtime/ruby/sites.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/ruby/iseq.h"
#include "runtime/ruby/objects.h"
#include "target/kernel.h"

#include <string.h>

enum { SITE_LIMIT = 1 << 16, TEXT_BYTES_LIMIT = 8 << 20 };

/* A class can get its name at any time. */
#define RENEWAL_NSEC NSEC_PER_SEC

/* An epoch begins with a sweep, which frees nothing that is still alive by then. */
struct ruby_collector ruby_collector_read(struct ruby_memory target)
{
	enum { MODE_MASK = 3, MODE_MARKING = 1, DURING_GC = 1 << 5, DURING_COMPACTION = 1 << 6 };
	const struct ruby_vm *vm = target.vm;
	if (!vm->gc_flags)
		return (struct ruby_collector){.is_opaque = true};
	uint32_t flags = ruby_int(target, vm->gc_flags);
	return (struct ruby_collector){
		.epoch = ruby_word(target, vm->gc_count) - ((flags & MODE_MASK) == MODE_MARKING),
		.is_running = flags & DURING_GC,
		.is_opaque = flags & DURING_COMPACTION,
	};
}

void ruby_sites_init(struct ruby_sites *sites, struct ruby_memory live)
{
	*sites = (struct ruby_sites){.live = live, .table = TABLE_OF(struct ruby_site)};
}

static void drop_sites(struct ruby_sites *sites)
{
	table_deinit(&sites->table);
	interner_deinit(&sites->texts);
	sites->text_bytes = 0;
}

void ruby_sites_deinit(struct ruby_sites *sites)
{
	drop_sites(sites);
	snapshot_deinit(&sites->snapshot);
	array_deinit(&sites->renewal_prefetch);
	array_deinit(&sites->no_prefetch);
}

void ruby_sites_begin(struct ruby_sites *sites, struct ruby_collector collector)
{
	if (table_count(&sites->table) > SITE_LIMIT || sites->text_bytes > TEXT_BYTES_LIMIT)
		drop_sites(sites);
	int64_t period = kernel_now() / RENEWAL_NSEC;
	sites->is_renewal = sites->generation == 0 || period != sites->period ||
			    collector.epoch != sites->collector.epoch || collector.is_opaque ||
			    sites->collector.is_opaque;
	sites->generation += sites->is_renewal;
	sites->period = period;
	sites->collector = collector;
	sites->has_snapshot = sites->has_news = false;
}

/* A renewal reads much the same as the last one did. Other sites share only some pages. */
static struct ruby_memory snapshot_of(struct ruby_sites *sites)
{
	if (!sites->has_snapshot) {
		sites->no_prefetch.count = 0;
		snapshot_take(&sites->snapshot,
			      sites->is_renewal ? &sites->renewal_prefetch : &sites->no_prefetch,
			      sites->live.memory);
	}
	sites->has_snapshot = true;
	return (struct ruby_memory){&sites->snapshot.memory, sites->live.vm};
}

static const char *keep_text(struct ruby_sites *sites, const char *text)
{
	uint32_t count = interner_count(&sites->texts);
	uint32_t id = interner_add(&sites->texts, text, strlen(text));
	sites->text_bytes += id > count ? strlen(text) : 0;
	return interner_get(&sites->texts, id)->bytes;
}

static void read_site(struct ruby_sites *sites, struct ruby_site_key key, struct ruby_site *site)
{
	struct ruby_memory target = snapshot_of(sites);
	AUTO(ruby_place_deinit)
	struct ruby_place place = key.iseq
					  ? ruby_place_in_iseq(target, key.iseq, key.pc, key.method)
					  : ruby_place_in_c(target, key.method);
	struct ruby_site found = {
		.function = place.function ? keep_text(sites, place.function) : NULL,
		.path = place.path ? keep_text(sites, place.path) : "<built-in>",
		.line = place.line,
		.has_lost_line = place.has_lost_line,
		.has_other_method = place.has_other_method,
		.generation = sites->generation,
	};
	if (found.function == site->function && found.path == site->path &&
	    found.line == site->line)
		found.memo = site->memo;
	else
		sites->has_news = true;
	*site = found;
}

/* A call that sets `$~` gets an object for it, which takes the place of the method's entry. */
static uint64_t method_entry_in(struct ruby_memory target, uint64_t word)
{
	enum { REPLACED_WORD_AT = 8 };
	if (ruby_type_of(target, word) == RUBY_SPECIAL_VARIABLES)
		word = ruby_word(target, word + REPLACED_WORD_AT);
	return ruby_type_of(target, word) == RUBY_METHOD_ENTRY ? word : 0;
}

uint32_t ruby_sites_find(struct ruby_sites *sites, struct ruby_site_key key,
			 const struct memory *heap)
{
	uint32_t row = interner_find(&sites->table.keys, &key, sizeof key);
	if (row && ruby_site_at(sites, row)->generation == sites->generation)
		return row;
	const struct memory *memory = row ? snapshot_of(sites).memory : heap;
	key.method = method_entry_in((struct ruby_memory){memory, sites->live.vm}, key.method);
	row = table_add(&sites->table, &key, sizeof key);
	if (ruby_site_at(sites, row)->generation != sites->generation)
		read_site(sites, key, ruby_site_at(sites, row));
	return row;
}

bool ruby_sites_end(const struct ruby_sites *sites)
{
	return !sites->has_news || ruby_collector_read(sites->live).epoch == sites->collector.epoch;
}
