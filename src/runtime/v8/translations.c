#include "runtime/v8/translations.h"

#include "runtime/v8/positions.h"

enum {
	/* The first opcodes begin frames of functions: interpreted ones, then built-in ones. */
	INTERPRETED_OPCODES = 2,
	FUNCTION_OPCODES = 4,
	KEPT_OPERANDS = 3,
	/* The operands of the one that begins a translation. */
	BASIS_DISTANCE = 0,
	FUNCTION_COUNT = 2,
};

struct v8_translator {
	const char *operand_counts;
	size_t opcode_count;
	struct bytes bytes;
	size_t at;
	size_t basis_at; /* in the earlier translation that this one repeats parts of; or 0 */
	uint64_t repeats;
};

struct v8_operation {
	size_t opcode;
	uint64_t operands[KEPT_OPERANDS];
};

/* The lowest bit is the sign. */
static int signed_operand(uint64_t operand)
{
	int magnitude = (int)(operand >> 1 & INT32_MAX);
	return operand & 1 ? -magnitude : magnitude;
}

static struct v8_operation read_operation(const struct v8_translator *translator, size_t *at)
{
	struct v8_operation operation = {.opcode = BYTES_GET(uint8_t, translator->bytes, (*at)++)};
	int count = operation.opcode < translator->opcode_count
			    ? translator->operand_counts[operation.opcode] - '0'
			    : 0;
	for (int i = 0; i < count; i++) {
		uint64_t operand = v8_next_unsigned(translator->bytes, at);
		if (i < KEPT_OPERANDS)
			operation.operands[i] = operand;
	}
	return operation;
}

/* The last opcode repeats as many operations as its operand says. Higher bytes abbreviate it. */
static struct v8_operation next_operation(struct v8_translator *translator)
{
	struct v8_operation basis = {.opcode = SIZE_MAX};
	if (translator->basis_at)
		basis = read_operation(translator, &translator->basis_at);
	if (translator->repeats == 0) {
		struct v8_operation own = read_operation(translator, &translator->at);
		if (own.opcode < translator->opcode_count - 1)
			return own;
		translator->repeats = own.opcode < translator->opcode_count
					      ? own.operands[0]
					      : own.opcode - translator->opcode_count;
	}
	translator->repeats--;
	return basis;
}

size_t v8_translate(const char *operand_counts, struct bytes translations, size_t offset,
		    struct v8_translated_frame *frames, size_t capacity)
{
	struct v8_translator translator = {
		operand_counts, strlen(operand_counts), translations, offset, 0, 0};
	struct v8_operation begin = read_operation(&translator, &translator.at);
	if (begin.operands[BASIS_DISTANCE] > 0) {
		translator.basis_at = offset - begin.operands[BASIS_DISTANCE];
		read_operation(&translator, &translator.basis_at);
	}
	size_t count = 0;
	for (int left = signed_operand(begin.operands[FUNCTION_COUNT]); left > 0;) {
		struct v8_operation operation = next_operation(&translator);
		if (operation.opcode == SIZE_MAX || count == capacity ||
		    translator.at > translations.size ||
		    translator.basis_at > 2 * translations.size)
			return 0;
		left -= operation.opcode < FUNCTION_OPCODES;
		if (operation.opcode < INTERPRETED_OPCODES)
			frames[count++] =
				(struct v8_translated_frame){signed_operand(operation.operands[1]),
							     signed_operand(operation.operands[0])};
	}
	return count;
}
