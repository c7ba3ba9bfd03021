#include "runtime/v8/layout.h"

#include "base/macros.h"
#include "base/text.h"

#define FIELD(member) offsetof(struct v8_layout, member)

/* A name that ends in "__" goes on with a type, which changes between versions. */
static const struct v8_constant {
	const char *name;
	size_t field;
	bool is_optional;
} constants[] = {
	{"type_Map__", FIELD(type.map), false},
	{"type_JSFunction__", FIELD(type.function), false},
	{"LastJSFunctionType", FIELD(type.last_function), true},
	{"type_SharedFunctionInfo__", FIELD(type.shared), false},
	{"type_Script__", FIELD(type.script), false},
	{"type_Oddball__", FIELD(type.oddball), false},
	{"type_ScopeInfo__", FIELD(type.scope_info), false},
	{"type_BytecodeArray__", FIELD(type.bytecode), false},
	{"type_InterpreterData__", FIELD(type.interpreter_data), false},
	{"type_DebugInfo__", FIELD(type.debug_info), false},
	{"type_Code__", FIELD(type.code), false},
	{"type_InstructionStream__", FIELD(type.stream), true},
	{"type_ByteArray__", FIELD(type.byte_array), false},
	{"type_TrustedByteArray__", FIELD(type.trusted_byte_array), true},
	{"frametype_BuiltinExitFrame", FIELD(frame_type.builtin_exit), false},
	{"frametype_WasmFrame", FIELD(frame_type.wasm), true},
	{"frametype_JsToWasmFrame", FIELD(frame_type.js_to_wasm), true},
	{"CodeKindBaseline", FIELD(code_kind.baseline), false},
	{"class_JSFunction__shared__", FIELD(function_shared), false},
	{"class_SharedFunctionInfo__name_or_scope_info__", FIELD(shared.name_or_scope_info), false},
	{"class_SharedFunctionInfo__script__", FIELD(shared.script), false},
	{"class_SharedFunctionInfo__script_or_debug_info__", FIELD(shared.script), false},
	{"class_SharedFunctionInfo__flags__", FIELD(shared.flags), false},

	{"class_BytecodeArray__data__", FIELD(bytecode.start), false},
	{"class_Code__instruction_start__", FIELD(stream_header), true},
	{"class_Code__flags__", FIELD(code.flags), true},
	{"class_Code__instruction_size__", FIELD(code.size), true},
	{"DeoptimizationDataLiteralArrayIndex", FIELD(deoptimization.literals), true},
	{"DeoptimizationDataOptimizationIdIndex", FIELD(deoptimization.id), true},
	{"DeoptimizationDataInliningPositionsIndex", FIELD(deoptimization.inlinings), true},
	{"InterpreterBytecodeArrayRegister", FIELD(bytecode_register), true},
	{"InterpreterBytecodeOffsetRegister", FIELD(bytecode_offset_register), true},
};

#define OPERANDS_12 "5333213432103311111111111111111101111121"
#define OPERANDS_13 "643321343331003311101111111111111111101111121"

/* What is not published. */
static const struct v8_version {
	int major, minor;
	int stream_header; /* 0 while machine code lay in its Code object */
	int code_data;	   /* the positions follow it */
	int bytecode_positions;
	int scope_first_variable;
	int regexp_kind;
	bool has_breakable_bit;
	const char *operand_counts;
} versions[] = {
	{10, 2, 0, 16, 32, 3, 3, false, NULL},	      /* Node 18 */
	{10, 7, 0, 16, 32, 3, 3, false, NULL},	      /* Node 19 */
	{10, 8, 0, 16, 32, 3, 3, false, NULL},	      /* Node 19.2 */
	{11, 3, 16, 16, 32, 3, 3, false, NULL},	      /* Node 20 */
	{11, 8, 32, 8, 32, 3, 3, false, NULL},	      /* Node 21 */
	{12, 4, 32, 8, 24, 3, 3, false, OPERANDS_12}, /* Node 22 */
	{12, 9, 32, 8, 24, 5, 3, false, NULL},	      /* Node 23 */
	{13, 6, 32, 8, 24, 5, 3, false, OPERANDS_13}, /* Node 24 */
	{14, 1, 32, 8, 24, 5, 3, true, OPERANDS_13},  /* Node 25 */
	{14, 6, 32, 8, 24, 5, 4, true, OPERANDS_13},  /* Node 26 */
};

/* The kinds of function follow the plain one. This many did before the last was published. */
enum { OLD_FUNCTION_KINDS = 16 };

static int *field_of(struct v8_layout *layout, const struct v8_constant *constant)
{
	return (int *)((char *)layout + constant->field);
}

void v8_layout_take_constant(struct v8_layout *layout, const char *symbol, int value)
{
	enum { LARGEST = 4096 };
	for (const struct v8_constant *each = constants; each < constants + COUNT_OF(constants);
	     each++)
		if (starts_with(symbol, each->name) &&
		    (!symbol[strlen(each->name)] || ends_with(each->name, "__")))
			*field_of(layout, each) = value > 0 && value < LARGEST ? value : 0;
}

static void fill_gaps(struct v8_layout *layout, const struct v8_version *version)
{
	layout->type.last_function =
		layout->type.last_function ?: layout->type.function + OLD_FUNCTION_KINDS;
	layout->type.stream = layout->type.stream ?: layout->type.code;
	layout->type.trusted_byte_array =
		layout->type.trusted_byte_array ?: layout->type.byte_array;
	layout->code_kind.regexp = version->regexp_kind;
	layout->bytecode.positions = version->bytecode_positions;
	layout->stream_header = version->stream_header ?: layout->stream_header;
	layout->code.data = version->code_data;
	layout->code.positions = version->code_data + 8;
	layout->code.flags = layout->code.flags ?: 48;
	layout->code.size = layout->code.size ?: 56;
	layout->deoptimization.literals = layout->deoptimization.literals ?: 2;
	layout->deoptimization.id = layout->deoptimization.id ?: 5;
	layout->deoptimization.inlinings = layout->deoptimization.inlinings ?: 7;
	layout->deoptimization.shared = layout->deoptimization.inlinings - 1;
	layout->scope_first_variable = version->scope_first_variable;
	layout->operand_counts = version->operand_counts;
	layout->has_breakable_bit = version->has_breakable_bit;
}

bool v8_layout_complete(struct v8_layout *layout, int major, int minor)
{
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (!constants[i].is_optional && *field_of(layout, &constants[i]) == 0)
			return false;
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor) {
			fill_gaps(layout, &versions[i]);
			return layout->stream_header > 0;
		}
	}
	return false;
}
