/* Finds the variables of an interpreter, and checks that they are where the layout says. */
#pragma once

#include "runtime/perl/values.h"

struct perl_interpreter {
	uint64_t address; /* of its structure, or 0 if its variables are global */
	uint64_t variables[PERL_VARIABLE_COUNT];
};

enum perl_readiness { PERL_NOT_STARTED, PERL_STARTED, PERL_UNKNOWN_LAYOUT };

/* The process's first interpreter. */
enum perl_readiness perl_interpreter_find(struct perl_interpreter *first, struct perl_memory target,
					  const struct image *image, uint64_t bias);
/* The same variables, of the structure at another address. */
struct perl_interpreter perl_interpreter_at(const struct perl_interpreter *model, uint64_t address);

static inline uint64_t perl_variable(struct perl_memory target,
				     const struct perl_interpreter *interpreter,
				     enum perl_variable variable)
{
	return perl_read_word(target, interpreter->variables[variable]);
}

/* Whether the cop is the one that stands for the line that is being compiled. */
bool perl_is_compiling(struct perl_memory target, const struct perl_interpreter *interpreter,
		       uint64_t cop);
