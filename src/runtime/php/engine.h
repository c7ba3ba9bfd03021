/* Recognises the Zend engine in a file, and finds its globals. */
#pragma once

#include "image/image.h"
#include "runtime/php/layout.h"
#include "runtime/words.h"

/* Addresses are the file's own until php_engine_at moves them. */
struct php_engine {
	int major, minor;		 /* of PHP; both 0 if the file does not say */
	bool is_thread_safe;		 /* so that its globals are in thread-local storage */
	bool is_embedded;		 /* so that any one thread may run it */
	const struct php_layout *layout; /* NULL unless it can be read */

	uint64_t loop, loop_size; /* execute_ex */
	uint64_t loop_body; /* an offset in that: of a return address, where its frame is whole */
	uint64_t executor, executor_size;
	uint64_t compiler;
	uint64_t sapi;
	uint64_t gc_flags; /* these two may be 0 */
	uint64_t frameless_functions;
};

bool php_engine_probe(struct php_engine *engine, struct image *image);
struct php_engine php_engine_at(const struct php_engine *in_file, uint64_t bias);

/* Whether it has begun a request, as an FPM master never does. */
bool php_engine_has_started(const struct php_engine *engine, const struct memory *memory);
/* For one that has started. */
bool php_engine_fits_layout(const struct php_engine *engine, const struct memory *memory);

/* When its request began, which tells that from any other. It is 0 unless PHP has looked. */
double php_engine_request_time(const struct php_engine *engine, const struct memory *memory);
