/* Where Perl keeps things, by the names in its headers. x86-64 and aarch64 agree on all of it. */
#pragma once

#include "image/image.h"

enum { PERL_OLDEST_VERSION = 32, PERL_NEWEST_VERSION = 44 };

/* The head of any value. */
struct perl_sv {
	uint64_t any; /* its body */
	uint32_t references;
	uint32_t flags;
	uint64_t pointer; /* a glob's gp, a hash's buckets, or a number without a body */
};

enum {
	SV_TYPE_MASK = 0xff,
	SVT_GV = 9,
	SVT_LV = 10,
	SVT_HV = 12,
	SVT_CV = 13,
	SVT_FORMAT = 14,
	SVF_HAS_AUX = 0x2000000,
};

/* The body of a sub or a format. */
struct perl_xpvcv {
	uint64_t unused[4];
	uint64_t stash;
	uint64_t start;
	uint64_t root;
	uint64_t glob_or_name;
	uint64_t file;
	uint64_t padlist;
	uint64_t outside;
	uint32_t outside_sequence;
	uint32_t flags;
};

enum {
	CVF_IS_XSUB = 0x8,
	CVF_ANONYMOUS = 0x80,
	CVF_OWNS_GLOB = 0x400,
	CVF_NAMED = 0x8000, /* it has a name in place of a glob */
	CVF_LEXICAL = 0x10000,
};

/* What every op starts with. */
struct perl_op {
	uint64_t next;
	uint64_t sibling_or_parent;
	uint64_t function;
	uint64_t target; /* of a null op, the type that it had */
	uint16_t bits;
	uint8_t flags;
	uint8_t private_flags;
	uint32_t line; /* only of a cop, the op that starts a statement */
};

enum { OP_TYPE_MASK = 0x1ff, OP_IS_IN_SLAB = 0x400, OP_HAS_SIBLING = 0x4000, OPF_KIDS = 4 };

struct perl_cop {
	struct perl_op op;
	uint64_t stash;
	uint64_t file; /* with threads a C string, and otherwise a glob */
	uint32_t hints;
	uint32_t sequence;
};

struct perl_stackinfo {
	uint64_t stack;
	uint64_t contexts;
	uint64_t previous;
	uint64_t next;
	int32_t top;
	int32_t capacity;
	int32_t top_call; /* the newest context of a sub, a format or an eval */
	int32_t type;
};

enum { PERLSI_MAIN = 1, PERLSI_SORT = 3 };

struct perl_context {
	uint8_t type;
	uint8_t unused_bytes[15];
	uint64_t old_cop; /* the statement that entered it */
	uint64_t unused[3];
	uint64_t return_op; /* 0 if it returns to C */
	uint64_t unused_by_subs[2];
	uint64_t sub;
	uint64_t eval_text;
	uint64_t eval_code; /* 0 for a block */
	uint64_t eval_jmpenv;
};

enum {
	CX_TYPE_MASK = 0xf,
	CXT_SORT_BLOCK = 0,
	CXT_SUB = 9,
	CXT_FORMAT = 10,
	CXT_EVAL = 11,
	CXP_REGEX_BLOCK = 0x80, /* of a sub: it is entered again, to run a (?{ }) of its own */
};

/* The variables of an interpreter that are read. */
enum perl_variable {
	PERL_OP,
	PERL_DEFSTASH,
	PERL_CURCOP,
	PERL_CURSTACKINFO,
	PERL_MAINSTACK,
	PERL_TOP_ENV,	/* this and the next are searched for, in a structure */
	PERL_START_ENV, /* it is the record itself, and no pointer */
	PERL_COMPILING, /* likewise; unknown in a structure */
	PERL_CURINTERP, /* always global */
	PERL_VARIABLE_COUNT,
};

/* A global variable. A program may have its own copy, so a library's GOT has the last word. */
struct perl_global {
	uint64_t address;
	uint64_t got_slot; /* or 0 */
};

/* What a file with Perl in it says of itself. Addresses are the file's own. */
struct perl_build {
	int revision, version; /* 5 and 36, or zeros */
	bool is_supported;
	bool has_threads;
	size_t interpreter_size; /* 0 if its variables are global */
	struct perl_global globals[PERL_VARIABLE_COUNT];

	size_t curcop_at;     /* in an interpreter */
	size_t slab_slots_at; /* what an op's offset in its slab counts from */
	bool has_aux_in_body; /* of a hash; before, it followed the buckets */
};

/* For a file that is known to have Perl in it. */
void perl_build_probe(struct perl_build *build, struct image *image);
