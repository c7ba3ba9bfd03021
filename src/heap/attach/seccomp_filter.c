#include "heap/attach/seccomp_filter.h"

#include <stdint.h>
#include <string.h>

struct machine {
	uint32_t a, x;
	uint32_t scratch[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter op,
		     const struct seccomp_data *call)
{
	uint32_t word = op.k;
	if (BPF_MODE(op.code) == BPF_ABS && op.k <= sizeof *call - sizeof word)
		memcpy(&word, (const char *)call + op.k, sizeof word);
	else if (BPF_MODE(op.code) == BPF_MEM)
		word = machine->scratch[op.k % BPF_MEMWORDS];
	else if (BPF_MODE(op.code) == BPF_LEN)
		word = sizeof *call;
	return word;
}

static uint32_t calculate(int operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return a / b;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static uint32_t jump_length(struct sock_filter op, uint32_t a, uint32_t b)
{
	switch (BPF_OP(op.code)) {
	case BPF_JA:
		return op.k;
	case BPF_JEQ:
		return a == b ? op.jt : op.jf;
	case BPF_JGT:
		return a > b ? op.jt : op.jf;
	case BPF_JGE:
		return a >= b ? op.jt : op.jf;
	default:
		return a & b ? op.jt : op.jf;
	}
}

static bool lets_call_pass(uint32_t result)
{
	uint32_t action = result & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool seccomp_filter_allows(const struct sock_filter *code, size_t length,
			   const struct seccomp_data *call)
{
	struct machine machine = {0};
	for (size_t at = 0; at < length; at++) {
		struct sock_filter op = code[at];
		uint32_t operand = BPF_SRC(op.code) == BPF_X ? machine.x : op.k;
		switch (BPF_CLASS(op.code)) {
		case BPF_LD:
			machine.a = load(&machine, op, call);
			break;
		case BPF_LDX:
			machine.x = load(&machine, op, call);
			break;
		case BPF_ST:
			machine.scratch[op.k % BPF_MEMWORDS] = machine.a;
			break;
		case BPF_STX:
			machine.scratch[op.k % BPF_MEMWORDS] = machine.x;
			break;
		case BPF_ALU:
			if (BPF_OP(op.code) == BPF_DIV && operand == 0)
				return false;
			machine.a = calculate(BPF_OP(op.code), machine.a, operand);
			break;
		case BPF_JMP:
			at += jump_length(op, machine.a, operand);
			break;
		case BPF_RET:
			return lets_call_pass(BPF_RVAL(op.code) == BPF_A ? machine.a : op.k);
		default:
			if (BPF_MISCOP(op.code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return false;
}
