/* Names an image's variables by address. For the sampling thread alone. */
#pragma once

#include "image/image.h"

/*
 * A new string such as "state+0x28", or without a symbol "libc.so.6+0x1d2c60". NULL if the address
 * is outside the image's writable segments.
 */
char *variable_name(struct image *image, uint64_t address);
