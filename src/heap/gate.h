/*
 * The gate: about a kilobyte of code through which sprof gets the attached shim into a running
 * process without stopping a thread.
 *
 * sprof writes the gate into the padding after a library's code, and points the GOT slots of the
 * hooked functions at its stubs. So threads enter it only at a call, where they hold nothing that
 * it could damage. The first one maps the shim. While the gate is closed all of them wait, but
 * only for a limited time, and then open it themselves: no step depends on sprof staying alive.
 */
#pragma once

#include "heap/hooks.h"

#define GATE_SECTION ".gate"
#define GATE_MAGIC "sprofgat"

#if defined(__x86_64__)
enum { GATE_STUB_BYTES = 8 };
#elif defined(__aarch64__)
enum { GATE_STUB_BYTES = 12 };
#endif

/* The gate starts with these, and a stub for each hook follows. sprof alone writes them. */
struct gate_parameters {
	char magic[sizeof GATE_MAGIC - 1];
	uint64_t fingerprint; /* of the shim's file */
	uint64_t state_address;
	int32_t pid; /* in its own namespace; a forked child does not wait */
	uint32_t file_bytes;
	uint32_t data_offset; /* from here on the shim's memory is writable, and starts as zeros */
	uint32_t memory_bytes;
	uint32_t hooks_offset;
	char file_name[sizeof SHIM_FILE_NAME];
	uint64_t originals[HOOK_COUNT];
};

enum gate_stage {
	GATE_UNCLAIMED,
	GATE_CLAIMED, /* by the thread that maps the shim */
	GATE_OFFERED, /* `result` is a descriptor, for sprof to write the shim to */
	GATE_MAPPED,  /* it is the shim's address, in units of GATE_PAGE */
	GATE_FAILED,  /* it is an errno */
};

enum { GATE_PAGE = 4096 };

/*
 * The gate's only variable. It lies in the last word of the main stack, which the kernel leaves
 * zero and nothing uses (__bprm_mm_init). sprof writes one byte of it at a time.
 */
union gate_state {
	uint64_t word;
	struct {
		uint8_t stage; /* enum gate_stage */
		uint8_t is_open;
		uint8_t leads_to_shim; /* or else to the originals */
		uint64_t result : 40;
	};
};

_Static_assert(sizeof(union gate_state) == sizeof(uint64_t), "it must fit the spare word");
