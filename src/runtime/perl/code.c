#include "runtime/perl/code.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/snapshot.h"

enum { CACHE_BYTES = 16 << 20, MEMO_LIMIT = 1 << 18 };

/* Each eval of a string has a number in its name, which would make every one of them a file. */
static const char eval_prefix[] = "(eval ", eval_path[] = "<eval>";

static void free_all(struct map *codes)
{
	map_for_each (slot, codes) {
		struct perl_code *code = slot->value;
		array_deinit(&code->lines);
		free(code);
	}
	map_deinit(codes);
}

void perl_code_cache_deinit(struct perl_code_cache *cache)
{
	free_all(&cache->subs);
	free_all(&cache->statements);
	interner_deinit(&cache->texts);
	table_deinit(&cache->memos);
	array_deinit(&cache->unchecked);
	cache->bytes = 0;
}

void perl_code_begin_read(struct perl_code_cache *cache, const struct memory *running)
{
	if (cache->bytes > CACHE_BYTES || table_count(&cache->memos) > MEMO_LIMIT)
		perl_code_cache_deinit(cache);
	cache->read++;
	cache->running = running;
	cache->unchecked.count = 0;
}

static const char *intern(struct perl_code_cache *cache, const struct perl_text *text)
{
	uint32_t known = interner_count(&cache->texts);
	uint32_t id = interner_add(&cache->texts, text->bytes, text->length);
	cache->bytes += id > known ? text->length + sizeof(struct interned) : 0;
	return interner_get(&cache->texts, id)->bytes;
}

static const char *intern_path(struct perl_code_cache *cache, const struct perl_text *path)
{
	return starts_with(path->bytes, eval_prefix) ? eval_path : intern(cache, path);
}

static struct perl_identity identity_of_sub(const struct perl_xpvcv *body)
{
	uint64_t kind = body->flags & (CVF_ANONYMOUS | CVF_OWNS_GLOB | CVF_NAMED | CVF_LEXICAL);
	return (struct perl_identity){
		{body->root, body->glob_or_name, body->stash, kind << 32 | body->outside_sequence}};
}

static struct perl_identity identity_of_cop(const struct perl_cop *cop)
{
	return (struct perl_identity){{cop->op.next, cop->op.sibling_or_parent, cop->file,
				       (uint64_t)cop->op.line << 32 | cop->sequence}};
}

static bool is_unchanged(const struct perl_code *code, struct perl_memory target)
{
	struct perl_xpvcv body;
	struct perl_cop cop;
	if (code->is_sub ? !perl_read_sub(target, code->address, &body)
			 : !PERL_READ(target, code->address, &cop))
		return false;
	struct perl_identity now = code->is_sub ? identity_of_sub(&body) : identity_of_cop(&cop);
	return memcmp(&now, &code->identity, sizeof now) == 0;
}

static bool load_sub(struct perl_code_cache *cache, struct perl_code *code,
		     struct perl_memory target)
{
	struct perl_xpvcv body;
	struct perl_text name, path;
	name.length = path.length = 0;
	if (!perl_read_sub(target, code->address, &body) ||
	    !perl_add_sub_name(&name, target, &body))
		return false;
	bool is_xsub = body.flags & CVF_IS_XSUB;
	code->identity = identity_of_sub(&body);
	code->name = intern(cache, &name);
	code->path = is_xsub					 ? "<built-in>"
		     : perl_add_string(&path, target, body.file) ? intern_path(cache, &path)
								 : "";
	code->slab = is_xsub ? 0 : perl_slab_of(target, body.root);
	code->is_begin = ends_with(code->name, "::BEGIN");
	/* Sub::Util gives a sub a new glob for each name, perhaps where the last but one was. */
	code->is_mutable = (body.flags & (CVF_OWNS_GLOB | CVF_ANONYMOUS)) == CVF_OWNS_GLOB;
	code->is_stable =
		!(body.flags & (CVF_OWNS_GLOB | CVF_ANONYMOUS | CVF_LEXICAL)) && !code->is_begin;
	return true;
}

static bool load_statement(struct perl_code_cache *cache, struct perl_code *code,
			   struct perl_memory target)
{
	struct perl_cop cop;
	struct perl_text path;
	path.length = 0;
	if (!PERL_READ(target, code->address, &cop) || cop.op.line > INT32_MAX ||
	    !perl_add_file(&path, target, &cop))
		return false;
	code->identity = identity_of_cop(&cop);
	code->path = intern_path(cache, &path);
	code->line = cop.op.line;
	code->slab = perl_slab_of(target, code->address);
	/* One that is in no slab is the compiler's, or a copy that some C code has made. */
	code->is_mutable = code->has_read_lines = !(cop.op.bits & OP_IS_IN_SLAB);
	return true;
}

/* A running thread may free a name while it is read, so there it must be the same twice. */
static bool load(struct perl_code_cache *cache, struct perl_code *code, struct perl_memory target)
{
	__auto_type load_once = code->is_sub ? load_sub : load_statement;
	if (!code->address || !load_once(cache, code, target))
		return false;
	struct perl_code again = *code;
	return !cache->running ||
	       (load_once(cache, &again, (struct perl_memory){cache->running, target.build}) &&
		again.name == code->name && again.path == code->path);
}

static struct perl_code *find(struct perl_code_cache *cache, struct perl_memory target,
			      struct perl_code wanted)
{
	struct map *codes = wanted.is_sub ? &cache->subs : &cache->statements;
	struct perl_code *code = map_get(codes, wanted.address);
	if (code && code->last_read == cache->read)
		return code;
	if (code && code->is_stable) {
		array_push(&cache->unchecked, code);
	} else if (!code || code->is_mutable || !is_unchanged(code, target)) {
		if (!load(cache, &wanted, target))
			return NULL;
		if (!code) {
			code = xcalloc(1, sizeof *code);
			map_put(codes, wanted.address, code);
			cache->bytes += sizeof *code;
		}
		wanted.has_changed = code->has_changed;
		wanted.is_stable &=
			!wanted.has_changed && !wanted.is_mutable && wanted.path != eval_path;
		array_deinit(&code->lines);
		*code = wanted;
	}
	code->last_read = cache->read;
	return code;
}

struct perl_code *perl_code_find_sub(struct perl_code_cache *cache, struct perl_memory target,
				     uint64_t address)
{
	return find(cache, target, (struct perl_code){.address = address, .is_sub = true});
}

struct perl_code *perl_code_find_statement(struct perl_code_cache *cache, struct perl_memory target,
					   uint64_t address, bool is_likely_to_stay)
{
	return find(cache, target,
		    (struct perl_code){.address = address, .is_stable = is_likely_to_stay});
}

bool perl_code_check(struct perl_code_cache *cache, struct perl_memory target)
{
	bool all_unchanged = true;
	array_for_each (code, &cache->unchecked) {
		if (is_unchanged(*code, target))
			continue;
		all_unchanged = (*code)->is_stable = false;
		(*code)->has_changed = true;
	}
	return all_unchanged;
}

void perl_code_read_lines(struct perl_code_cache *cache, struct perl_code *statement,
			  const struct memory *live, const struct perl_build *build)
{
	if (statement->has_read_lines)
		return;
	statement->has_read_lines = true;
	AUTO_ARRAY prefetch_list pages = {0};
	AUTO(snapshot_deinit) struct snapshot snapshot = {0};
	snapshot_take(&snapshot, &pages, live);
	struct perl_memory paged = {&snapshot.memory, build};
	struct perl_cop cop;
	if (PERL_READ(paged, statement->address, &cop))
		perl_lines_read(&statement->lines, paged, &cop);
	if (statement->lines.count > 0 &&
	    !is_unchanged(statement, (struct perl_memory){live, build}))
		array_deinit(&statement->lines);
	cache->bytes += statement->lines.capacity * sizeof *statement->lines.items;
}
