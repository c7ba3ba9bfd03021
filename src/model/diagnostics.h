/* What a recording says about itself: its stats, and notices for the user. All zeros is empty. */
#pragma once

#include "base/interner.h"
#include "base/macros.h"
#include "model/stats.h"

#include <stdbool.h>

struct queued_notice {
	const char *code;
	char *message; /* owned; it may hold invalid UTF-8 from the target */
	bool fatal;
};

typedef ARRAY(struct queued_notice) notice_list;

struct diagnostics {
	struct stats stats;
	notice_list notices; /* not yet taken */
	struct interner codes_given;
	bool failed;
};

void diagnostics_deinit(struct diagnostics *diagnostics);

static inline void diagnostics_count(struct diagnostics *diagnostics, enum stat_kind kind,
				     uint64_t amount)
{
	diagnostics->stats.totals[kind] += amount;
}

/* Tells the user something, once for each code, which must be a literal. */
void diagnostics_notice(struct diagnostics *diagnostics, const char *code, const char *format, ...)
	PRINTF_LIKE(3);
/* The same, however often the code has been given. */
void diagnostics_notice_again(struct diagnostics *diagnostics, const char *code, const char *format,
			      ...) PRINTF_LIKE(3);
/* Tells the user why the recording cannot go on, and sets `failed`, which ends it. */
void diagnostics_fail(struct diagnostics *diagnostics, const char *code, const char *format, ...)
	PRINTF_LIKE(3);

/* The caller owns the list. */
notice_list diagnostics_take_notices(struct diagnostics *diagnostics);
/* Starts the stats again from zero, as a new run does. */
void diagnostics_reset_stats(struct diagnostics *diagnostics);

void notice_list_deinit(notice_list *notices);
