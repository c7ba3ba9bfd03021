/* Sources of names that exist and could not be used, so that the user can be told. */
#pragma once

#include "base/interner.h"
#include "base/macros.h"

/* Those of one image. */
struct refusals {
	struct interner *messages; /* of all images, each once */
	const char *first;	   /* or NULL */
};

/* The message names the file, the cause and the remedy. */
void refusals_add(struct refusals *refusals, const char *format, ...) PRINTF_LIKE(2);
