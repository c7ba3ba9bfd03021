/* What the writer and the reader must agree on. sprof-jsonl(5) describes the whole format. */
#pragma once

#include <stdint.h>

enum {
	STREAM_VERSION = 1,
	MAX_LIST_ITEMS = 256,	    /* a longer list is cut into several records */
	GZIP_WINDOW_BITS = 16 + 15, /* asks zlib for a gzip wrapper and its largest window */
};

/* The reader's limits. They bound the memory that a small stream can make it take. */
enum {
	MAX_RECORD_BYTES = 16 << 20,
	MAX_RECORD_VALUES = 1 << 20,
	MAX_RECORD_CONTAINERS = 1 << 16, /* objects and arrays */
	MAX_TEXT_BYTES = 512 << 10,	 /* of one name, path or message */
	/* Functions, paths and modules: of one stack, and of all the frames of a run beyond an
	   allowance. */
	MAX_NAMES_BYTES = 128 << 20,
	NAME_BYTES_OF_EACH_FRAME = 2 << 10,
	MAX_OPEN_RUNS = 1 << 14,
};

/* Follows the limit that was passed. */
#define BEYOND_LIMIT ", which is the limit; give a stream from sprof --jsonl"

/* The largest whole number that every JSON parser keeps exact. */
#define MAX_NUMBER ((INT64_C(1) << 53) - 1)

/* The `reason` of a run that was copied from a stream that ended too soon. */
#define REASON_CUT_SHORT "cut_short"
