/* Where V8 keeps what sprof reads. Offsets count from an object's start, without its tag. */
#pragma once

#include <stdbool.h>

struct v8_layout {
	struct {
		int map, function, last_function, shared, script, oddball, scope_info;
		int bytecode, interpreter_data, debug_info, code, stream;
		int byte_array, trusted_byte_array;
	} type;
	struct {
		int builtin_exit, wasm, js_to_wasm;
	} frame_type;
	struct {
		int regexp, baseline; /* Maglev's and TurboFan's follow the latter */
	} code_kind;

	int function_shared;
	struct {
		int name_or_scope_info, script, flags;
	} shared;
	int scope_first_variable; /* an index */
	struct {
		int positions, start;
	} bytecode;
	int stream_header; /* from the start of the object that holds machine code to that code */
	struct {
		int data, positions, flags, size;
	} code;
	struct {
		int literals, id, shared, inlinings; /* indexes */
	} deoptimization;
	/* Of each opcode of a translation, where Maglev needs them; or NULL. */
	const char *operand_counts;
	bool has_breakable_bit;				 /* in the entries of a position table */
	int bytecode_register, bytecode_offset_register; /* in V8's numbering */
};

/* Takes one of the constants that V8 publishes, named without its "v8dbg_". */
void v8_layout_take_constant(struct v8_layout *layout, const char *symbol, int value);
/* Fills in what this version does not publish. Returns false if something is still unknown. */
bool v8_layout_complete(struct v8_layout *layout, int major, int minor);
