#include "runtime/perl/values.h"

#include "base/macros.h"
#include "base/text.h"
#include "base/utf8.h"
#include "runtime/words.h"

enum {
	GLOB_NAME_AT = 32, /* these two in its body */
	GLOB_STASH_AT = 40,
	EFFECTIVE_GLOB_AT = 56, /* in its gp */
	HASH_LAST_BUCKET_AT = 24,
	HASH_AUX_AT = 32,
	INTEGER_AT = 32,
	SLOT_OFFSET_BEFORE_OP = 6,
	SLAB_HEAD_AT = 8,
	KEY_IS_UTF8 = 1,
};

enum {
	LOWEST_ADDRESS = 4096,
	LONGEST_NAME = 512, /* of one part of a name */
	LONGEST_KEY = 1 << 20,
	STRING_STEP = 128, /* a page is a multiple of it */
	SMALL_HASH_BUCKETS = 256,
	LONGEST_CHAIN = 16,
};

/* Its text follows, and then a NUL and a byte of flags. */
struct perl_hek {
	uint32_t hash;
	uint32_t length;
};

struct perl_hash_entry {
	uint64_t next, key, value;
};

struct perl_hash_aux {
	uint64_t name; /* an array of names, unless their count is 0 */
	uint64_t unused[2];
	int32_t iterator;
	int32_t name_count;
};

uint64_t perl_read_word(struct perl_memory target, uint64_t address)
{
	return read_word(target.memory, address);
}

/* A freed value has a type that no live one has. */
static bool read_value(struct perl_memory target, uint64_t address, struct perl_sv *value,
		       unsigned first_type, unsigned last_type)
{
	return address >= LOWEST_ADDRESS && address % sizeof address == 0 &&
	       PERL_READ(target, address, value) && (value->flags & SV_TYPE_MASK) >= first_type &&
	       (value->flags & SV_TYPE_MASK) <= last_type;
}

bool perl_read_sub(struct perl_memory target, uint64_t address, struct perl_xpvcv *body)
{
	struct perl_sv head;
	return read_value(target, address, &head, SVT_CV, SVT_FORMAT) &&
	       PERL_READ(target, head.any, body);
}

uint64_t perl_slab_of(struct perl_memory target, uint64_t op)
{
	struct perl_op head;
	uint16_t words;
	if (!op || !PERL_READ(target, op, &head) || !(head.bits & OP_IS_IN_SLAB) ||
	    !PERL_READ(target, op - SLOT_OFFSET_BEFORE_OP, &words))
		return 0;
	uint64_t slab = op - sizeof(uint64_t) * (1 + words) - target.build->slab_slots_at;
	uint64_t first = perl_read_word(target, slab + SLAB_HEAD_AT);
	return first && perl_read_word(target, first + SLAB_HEAD_AT) == first ? first : 0;
}

static void add_bytes(struct perl_text *text, const char *bytes, size_t size)
{
	size = MIN(size, sizeof text->bytes - 1 - text->length);
	memcpy(text->bytes + text->length, bytes, size);
	text->length += size;
	text->bytes[text->length] = '\0';
}

static void add_literal(struct perl_text *text, const char *literal)
{
	add_bytes(text, literal, strlen(literal));
}

/* Perl keeps a name in Latin-1 if it can. A path has the bytes that the program gave. */
static bool add_key(struct perl_text *text, struct perl_memory target, uint64_t address,
		    bool is_path)
{
	struct perl_hek key;
	uint8_t bytes[sizeof text->bytes / 2], end[2];
	if (!address || !PERL_READ(target, address, &key) || key.length > LONGEST_KEY)
		return false;
	size_t length = MIN(key.length, is_path ? sizeof bytes : LONGEST_NAME);
	if (!memory_read(target.memory, address + sizeof key, bytes, length) ||
	    !PERL_READ(target, address + sizeof key + key.length, &end) || end[0] != '\0')
		return false;
	for (size_t i = 0; i < length; i++) {
		char letter[UTF8_MAX_BYTES] = {(char)bytes[i]};
		bool is_latin1 = !is_path && !(end[1] & KEY_IS_UTF8);
		add_bytes(text, letter,
			  is_latin1 || !bytes[i] ? utf8_write(bytes[i] ?: '?', letter) : 1);
	}
	add_literal(text, length < key.length ? "..." : "");
	return true;
}

bool perl_add_package(struct perl_text *text, struct perl_memory target, uint64_t stash)
{
	struct perl_sv head = {0};
	struct perl_hash_aux aux = {0};
	if (stash && !read_value(target, stash, &head, SVT_HV, SVT_HV))
		return false;
	if (head.flags & SVF_HAS_AUX) {
		uint64_t buckets = perl_read_word(target, head.any + HASH_LAST_BUCKET_AT) + 1;
		uint64_t address = target.build->has_aux_in_body
					   ? head.any + HASH_AUX_AT
					   : head.pointer + buckets * sizeof(uint64_t);
		if (!PERL_READ(target, address, &aux))
			return false;
	}
	uint64_t name = aux.name_count ? perl_read_word(target, aux.name) : aux.name;
	if (name)
		return add_key(text, target, name, false);
	add_literal(text, "__ANON__");
	return true;
}

static bool add_qualified(struct perl_text *text, struct perl_memory target,
			  const struct perl_xpvcv *body, uint64_t stash, uint64_t name)
{
	if (!(body->flags & CVF_LEXICAL)) {
		if (!perl_add_package(text, target, stash))
			return false;
		add_literal(text, "::");
	}
	return add_key(text, target, name, false);
}

bool perl_add_sub_name(struct perl_text *text, struct perl_memory target,
		       const struct perl_xpvcv *body)
{
	if (!body->glob_or_name) {
		add_literal(text, "__ANON__");
		return true;
	}
	if (body->flags & CVF_NAMED)
		return add_qualified(text, target, body, body->stash, body->glob_or_name);
	struct perl_sv glob, effective;
	if (!read_value(target, body->glob_or_name, &glob, SVT_GV, SVT_LV))
		return false;
	if (glob.pointer &&
	    read_value(target, perl_read_word(target, glob.pointer + EFFECTIVE_GLOB_AT), &effective,
		       SVT_GV, SVT_LV))
		glob = effective;
	return add_qualified(text, target, body, perl_read_word(target, glob.any + GLOB_STASH_AT),
			     perl_read_word(target, glob.any + GLOB_NAME_AT));
}

bool perl_add_string(struct perl_text *text, struct perl_memory target, uint64_t address)
{
	while (address && text->length < sizeof text->bytes - 1) {
		char bytes[STRING_STEP];
		size_t size = STRING_STEP - address % STRING_STEP;
		if (!memory_read(target.memory, address, bytes, size))
			return false;
		size_t length = strnlen(bytes, size);
		add_bytes(text, bytes, length);
		if (length < size)
			return true;
		address += size;
	}
	return false;
}

bool perl_add_file(struct perl_text *text, struct perl_memory target, const struct perl_cop *cop)
{
	static const char glob_prefix[] = "_<";
	if (target.build->has_threads)
		return perl_add_string(text, target, cop->file);
	struct perl_sv glob;
	struct perl_text name;
	name.length = 0;
	if (!read_value(target, cop->file, &glob, SVT_GV, SVT_GV) ||
	    !add_key(&name, target, perl_read_word(target, glob.any + GLOB_NAME_AT), true) ||
	    !starts_with(name.bytes, glob_prefix))
		return false;
	add_literal(text, name.bytes + strlen(glob_prefix));
	return true;
}

static uint64_t search_chain(struct perl_memory target, uint64_t address, const char *key_prefix)
{
	struct perl_hash_entry entry;
	for (int i = 0; i < LONGEST_CHAIN && address && PERL_READ(target, address, &entry); i++) {
		struct perl_text key;
		key.length = 0;
		if (add_key(&key, target, entry.key, false) && starts_with(key.bytes, key_prefix))
			return perl_read_word(target,
					      perl_read_word(target, entry.value) + INTEGER_AT);
		address = entry.next;
	}
	return 0;
}

uint64_t perl_hash_number(struct perl_memory target, uint64_t hash, const char *key_prefix)
{
	struct perl_sv head;
	uint64_t buckets[SMALL_HASH_BUCKETS], number = 0;
	if (!read_value(target, hash, &head, SVT_HV, SVT_HV))
		return 0;
	uint64_t last = perl_read_word(target, head.any + HASH_LAST_BUCKET_AT);
	if (last >= COUNT_OF(buckets) ||
	    !memory_read(target.memory, head.pointer, buckets, (last + 1) * sizeof *buckets))
		return 0;
	for (size_t i = 0; i <= last && !number; i++)
		number = search_chain(target, buckets[i], key_prefix);
	return number;
}
