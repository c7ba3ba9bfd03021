/* What the reader needs to know of a processor. */
#pragma once

#include "image/bytes.h"

/* GCC's builds of the interpreter keep the running frame and its opline in these registers. */
#if defined(__x86_64__)
enum { PHP_REGISTER_FRAME = 14, PHP_REGISTER_OPLINE = 15 };
#elif defined(__aarch64__)
enum { PHP_REGISTER_FRAME = 27, PHP_REGISTER_OPLINE = 28 };
#endif

/* The address of the first static byte that the code at `address` loads, or 0. */
uint64_t php_find_loaded_byte(struct bytes code, uint64_t address);
