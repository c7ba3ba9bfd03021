/* Recognises the runtimes of ASan, LSan, TSan and their kin. For the sampling thread alone. */
#pragma once

#include "unwind/address_space.h"

/*
 * True if one is mapped as a library, or linked into the program. That is the image which holds
 * `entry`, or with 0, any image.
 */
bool sanitizer_is_mapped(const struct address_space *space, uint64_t entry);
