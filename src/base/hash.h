/* A fast hash of any bytes, for tables. It does not resist keys that are chosen to collide. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	__uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15u;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *key, size_t size)
{
	const char *bytes = key;
	uint64_t hash = hash_mix(0x243f6a8885a308d3u, size), word;
	for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
		memcpy(&word, bytes, sizeof word);
		hash = hash_mix(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | (unsigned char)*bytes++;
	return hash_mix(hash, word);
}
