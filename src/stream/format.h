/* What the writer and the reader must agree on. sprof-jsonl(5) describes the whole format. */
#pragma once

#include <stdint.h>

enum {
	STREAM_VERSION = 1,
	MAX_LIST_ITEMS = 256, /* a longer list is cut into several records */
	MAX_RECORD_BYTES = 16 << 20,
	GZIP_WINDOW_BITS = 16 + 15, /* asks zlib for a gzip wrapper and its largest window */
};

/* The largest whole number that every JSON parser keeps exact. */
#define MAX_NUMBER ((INT64_C(1) << 53) - 1)

/* The `reason` of a run that was copied from a stream that ended too soon. */
#define REASON_CUT_SHORT "cut_short"
