/* As much of the protocol buffer wire format as pprof needs. All zeros is an empty message. */
#pragma once

#include "base/array.h"

#include <stdint.h>

typedef ARRAY(uint8_t) message;

/* An item of a packed field, which is then added as a message. */
void message_add_varint(message *to, uint64_t value);

/* Leaves out zero, which is what an absent field reads as. */
void message_add_number(message *to, int field, uint64_t value);
void message_add_bytes(message *to, int field, const void *bytes, size_t size);
/* Empties `inner`, ready for the next. */
void message_add_message(message *to, int field, message *inner);
