#include "export/protobuf.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_LENGTH = 2, WIRE_TYPE_BITS = 3 };

void message_add_varint(message *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		array_push(to, (uint8_t)(value | 0x80));
	array_push(to, (uint8_t)value);
}

void message_add_number(message *to, int field, uint64_t value)
{
	if (!value)
		return;
	message_add_varint(to, (uint64_t)field << WIRE_TYPE_BITS | WIRE_VARINT);
	message_add_varint(to, value);
}

void message_add_bytes(message *to, int field, const void *bytes, size_t size)
{
	message_add_varint(to, (uint64_t)field << WIRE_TYPE_BITS | WIRE_LENGTH);
	message_add_varint(to, size);
	if (!size)
		return;
	array_reserve(to, to->count + size);
	memcpy(to->items + to->count, bytes, size);
	to->count += size;
}

void message_add_message(message *to, int field, message *inner)
{
	message_add_bytes(to, field, inner->items, inner->count);
	inner->count = 0;
}
