/* Recognises the runtimes of ASan, LSan, TSan and their kin. For the sampling thread alone. */
#pragma once

#include "unwind/address_space.h"

/* True if one is mapped as a library, or linked into the program. */
bool sanitizer_is_mapped(const struct address_space *space);
