/* The Zend engine's structures in a 64-bit build. Comments give the names in its headers. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

enum { PHP_MAJOR = 8 };

/* What differs between minor versions. */
struct php_layout {
	/* In zend_executor_globals. */
	uint16_t function_table_at;
	uint16_t current_frame_at; /* current_execute_data */
	uint16_t settings_at;	   /* ini_directives */
	/* In zend_op_array. */
	uint16_t opline_count_at; /* last */
	uint16_t oplines_at;	  /* opcodes */
	uint16_t filename_at;
};

/* Returns NULL for an unknown version. */
const struct php_layout *php_layout_of(int major, int minor);
int php_newest_minor(void);

enum {
	PHP_EXECUTOR_SYMBOL_TABLE_SIZE_AT = 336,
	PHP_COMPILER_FUNCTION_TABLE_AT = 56,
	PHP_COMPILER_IS_COMPILING_AT = 81,		      /* in_compilation */
	PHP_SAPI_REQUEST_TIME_AT = 296 + sizeof(struct stat), /* global_request_time */
	PHP_CLASS_NAME_AT = 8,
	PHP_GENERATOR_FRAME_AT = 56,	 /* execute_data */
	PHP_GENERATOR_DELEGATE_AT = 152, /* node.parent */
	PHP_MOST_GENERATOR_BYTES = 320,
	PHP_REFCOUNT_BEFORE_FILENAME = 32, /* in zend_op_array */
	PHP_MOST_FUNCTION_BYTES = 256,
};

/* The start of zend_string. Its bytes follow. */
struct zend_string_head {
	uint32_t refcount;
	uint32_t type_info;
	uint64_t hash;
	uint64_t length;
};

enum { ZEND_TYPE_MASK = 0xf, ZEND_IS_STRING = 6 };

/* The start of zend_function. */
struct zend_function_head {
	uint8_t type;
	uint8_t argument_flags[3];
	uint32_t flags;
	uint64_t name;
	uint64_t scope;
};

enum { ZEND_INTERNAL_FUNCTION = 1, ZEND_USER_FUNCTION = 2, ZEND_EVAL_CODE = 4 };
enum { ZEND_ACC_CALL_VIA_TRAMPOLINE = 1 << 18, ZEND_ACC_CLOSURE = 1 << 22 };

/* The start of zend_execute_data, which is a frame. */
struct zend_frame_head {
	uint64_t opline;
	uint64_t pending_call;
	uint64_t return_value;
	uint64_t function;
	uint64_t object;
	uint32_t call_info;
	uint32_t argument_count;
	uint64_t previous;
};

enum { ZEND_CALL_CODE = 1 << 16, ZEND_CALL_TOP = 1 << 17 };

/* An instruction, or opline. */
struct zend_op {
	uint64_t handler;
	uint32_t operands[3];
	uint32_t extended_value;
	int32_t line;
	uint8_t opcode;
	uint8_t operand_types[3];
};

enum {
	ZEND_DO_FCALL = 60,
	ZEND_INCLUDE_OR_EVAL = 73,
	ZEND_DO_UCALL = 130,
	ZEND_DO_FCALL_BY_NAME = 131,
	ZEND_YIELD_FROM = 166,
	ZEND_FRAMELESS_ICALL_0 = 204, /* from 8.4 */
	ZEND_FRAMELESS_ICALL_3 = 207,
};

/* The start of HashTable. */
struct zend_hash_head {
	uint32_t refcount, type_info, flags, mask;
	uint64_t buckets;
	uint32_t used;
};

struct zend_bucket {
	uint64_t value;
	uint32_t type_info, next;
	uint64_t hash;
	uint64_t key;
};

/* The start of zend_ini_entry. */
struct zend_setting_head {
	uint64_t name;
	uint64_t on_modify;
	uint64_t offset;  /* mh_arg1, of its variable */
	uint64_t globals; /* mh_arg2, the struct that has that */
};

/* Within zend_gc_globals. */
struct zend_gc_flags {
	uint8_t is_enabled;
	uint8_t is_active;
	uint8_t is_protected; /* as after an overflow of its buffer, which also leaves it active */
};
