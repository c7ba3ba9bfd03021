#include "runtime/perl/interpreter.h"

#include "base/macros.h"

#include <string.h>

enum {
	OP_AT = 8,
	DEEPEST_NESTING = 1 << 14,
	TOP_ENV_FROM = 512, /* it moves with the version and the options of a build */
	TOP_ENV_TO = 1024,
};

static const int offsets_from_curcop[] = {
	[PERL_DEFSTASH] = -16,
	[PERL_CURCOP] = 0,
	[PERL_CURSTACKINFO] = 16,
	[PERL_MAINSTACK] = 24,
};

static uint64_t global_address(struct perl_memory target, uint64_t bias,
			       enum perl_variable variable)
{
	const struct perl_global *global = &target.build->globals[variable];
	return global->got_slot ? perl_read_word(target, bias + global->got_slot)
				: bias + global->address;
}

static void place_variables(struct perl_interpreter *interpreter, struct perl_memory target,
			    uint64_t bias)
{
	const struct perl_build *build = target.build;
	uint64_t *variables = interpreter->variables;
	*interpreter = (struct perl_interpreter){0};
	for (int i = 0; i < PERL_VARIABLE_COUNT; i++)
		if (i == PERL_CURINTERP || !build->interpreter_size)
			variables[i] = global_address(target, bias, i);
	if (!build->interpreter_size)
		return;
	interpreter->address = perl_variable(target, interpreter, PERL_CURINTERP);
	variables[PERL_OP] = interpreter->address + OP_AT;
	for (int i = PERL_DEFSTASH; i <= PERL_MAINSTACK; i++)
		variables[i] =
			interpreter->address + build->curcop_at + (uint64_t)offsets_from_curcop[i];
}

/*
 * The records of setjmp form a list up the C stack, which ends just after the variable that leads
 * to it. That last record has no successor, and its jmp_buf is never set.
 */
static bool is_top_env(struct perl_memory target, uint64_t address)
{
	static const uint64_t zeros[16];
	uint64_t words[1 + COUNT_OF(zeros)], start = address + sizeof(uint64_t);
	if (!PERL_READ(target, address, &words) || memcmp(words + 1, zeros, sizeof zeros) != 0)
		return false;
	uint64_t record = words[0];
	for (int i = 0; i < DEEPEST_NESTING && record && record != start; i++)
		record = perl_read_word(target, record);
	return record == start;
}

static bool find_top_env(struct perl_interpreter *interpreter, struct perl_memory target)
{
	for (size_t at = TOP_ENV_FROM; at < TOP_ENV_TO; at += sizeof(uint64_t)) {
		if (!is_top_env(target, interpreter->address + at))
			continue;
		interpreter->variables[PERL_TOP_ENV] = interpreter->address + at;
		interpreter->variables[PERL_START_ENV] =
			interpreter->address + at + sizeof(uint64_t);
		return true;
	}
	return false;
}

static bool has_main_stack(const struct perl_interpreter *interpreter, struct perl_memory target)
{
	struct perl_stackinfo info = {
		.previous = perl_variable(target, interpreter, PERL_CURSTACKINFO)};
	for (int i = 0; i < DEEPEST_NESTING && info.previous; i++)
		if (!PERL_READ(target, info.previous, &info))
			return false;
	return info.type == PERLSI_MAIN && info.top <= info.capacity &&
	       info.top_call <= info.capacity &&
	       info.stack == perl_variable(target, interpreter, PERL_MAINSTACK);
}

static bool has_main_package(const struct perl_interpreter *interpreter, struct perl_memory target)
{
	struct perl_text name = {0};
	return perl_add_package(&name, target, perl_variable(target, interpreter, PERL_DEFSTASH)) &&
	       strcmp(name.bytes, "main") == 0;
}

static bool has_known_layout(struct perl_interpreter *interpreter, struct perl_memory target)
{
	return has_main_stack(interpreter, target) && has_main_package(interpreter, target) &&
	       (!interpreter->address || find_top_env(interpreter, target));
}

/* One that is being built or freed fails the checks too. No version has moved what this reads. */
static bool is_at_an_op(const struct perl_interpreter *interpreter, struct perl_memory target,
			const struct image *image, uint64_t bias)
{
	struct perl_op op;
	uint64_t address = perl_variable(target, interpreter, PERL_OP);
	return address && PERL_READ(target, address, &op) &&
	       image_code_segment(image, op.function - bias);
}

enum perl_readiness perl_interpreter_find(struct perl_interpreter *first, struct perl_memory target,
					  const struct image *image, uint64_t bias)
{
	/* A running program can spoil the search for its list of records, but not every time. */
	enum { ATTEMPTS = 16 };
	place_variables(first, target, bias);
	if (!perl_variable(target, first, PERL_CURINTERP))
		return PERL_NOT_STARTED;
	for (int i = 0; i < ATTEMPTS; i++) {
		if (has_known_layout(first, target))
			return PERL_STARTED;
		if (!is_at_an_op(first, target, image, bias))
			return PERL_NOT_STARTED;
	}
	return PERL_UNKNOWN_LAYOUT;
}

struct perl_interpreter perl_interpreter_at(const struct perl_interpreter *model, uint64_t address)
{
	struct perl_interpreter other = *model;
	other.address = address;
	for (int i = 0; i <= PERL_START_ENV; i++)
		other.variables[i] += address - model->address;
	return other;
}

bool perl_is_compiling(struct perl_memory target, const struct perl_interpreter *interpreter,
		       uint64_t cop)
{
	return interpreter->address ? cop - interpreter->address < target.build->interpreter_size
				    : cop == interpreter->variables[PERL_COMPILING];
}
