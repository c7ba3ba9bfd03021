#include "unwind/cfi.h"

#include "base/cleanup.h"
#include "unwind/arch.h"

#include <dwarf.h>
#include <gelf.h>

/* A DWARF expression, consumed from the front as it is matched. */
struct dwarf_expression {
	const Dwarf_Op *next;
	size_t left;
};

static const Dwarf_Op *take(struct dwarf_expression *expression, uint8_t first, uint8_t last)
{
	if (expression->left == 0 || expression->next->atom < first ||
	    expression->next->atom > last)
		return NULL;
	expression->left--;
	return expression->next++;
}

static const Dwarf_Op *take_op(struct dwarf_expression *expression, uint8_t atom)
{
	return take(expression, atom, atom);
}

static bool to_int32(uint64_t wide, int32_t *offset)
{
	*offset = (int32_t)wide;
	return *offset == (int64_t)wide;
}

static bool take_register_sum(struct dwarf_expression *expression, uint8_t *base, int32_t *offset)
{
	const Dwarf_Op *op = take_op(expression, DW_OP_bregx);
	if (op) {
		*base = op->number;
		return op->number < REGISTER_COUNT && to_int32(op->number2, offset);
	}
	op = take(expression, DW_OP_breg0, DW_OP_breg31);
	if (!op)
		return false;
	*base = op->atom - DW_OP_breg0;
	return *base < REGISTER_COUNT && to_int32(op->number, offset);
}

static bool take_addend(struct dwarf_expression *expression, int32_t *addend)
{
	const Dwarf_Op *op = take_op(expression, DW_OP_plus_uconst);
	return !op || to_int32(op->number, addend);
}

/* The rest of an x86-64 PLT's CFA expression, which adds 8 once a stub has run its push. */
static bool take_plt_term(struct dwarf_expression *expression, uint64_t address, struct rule *rule)
{
	if (!take_op(expression, DW_OP_lit15) || !take_op(expression, DW_OP_and))
		return false;
	const Dwarf_Op *pushed_from = take(expression, DW_OP_lit0, DW_OP_lit15);
	if (!pushed_from || !take_op(expression, DW_OP_ge) || !take_op(expression, DW_OP_lit3) ||
	    !take_op(expression, DW_OP_shl))
		return false;
	bool pushed = (int)(address % 16) >= pushed_from->atom - DW_OP_lit0;
	return to_int32(rule->cfa_offset + (pushed ? 8ULL : 0), &rule->cfa_offset);
}

/* A second register is the PC in a PLT, and a count of words in OpenSSL's big-number code. */
static bool take_second_term(struct dwarf_expression *expression, uint64_t address,
			     struct rule *rule)
{
	int32_t offset;
	if (!take_register_sum(expression, &rule->cfa_index, &offset) || offset != 0)
		return false;
	if (rule->cfa_index == REGISTER_PC)
		return take_plt_term(expression, address, rule) && take_op(expression, DW_OP_plus);
	rule->flags |= RULE_CFA_INDEXED;
	return take_op(expression, DW_OP_lit8) && take_op(expression, DW_OP_mul) &&
	       take_op(expression, DW_OP_plus);
}

static bool translate_cfa(struct dwarf_expression expression, uint64_t address, struct rule *rule)
{
	if (!take_register_sum(&expression, &rule->cfa_base, &rule->cfa_offset))
		return false;
	if (expression.left > 0 && expression.next->atom != DW_OP_deref &&
	    !take_second_term(&expression, address, rule))
		return false;
	if (take_op(&expression, DW_OP_deref)) {
		rule->flags |= RULE_CFA_LOADED;
		if (!take_addend(&expression, &rule->cfa_addend))
			return false;
	}
	return expression.left == 0;
}

static bool translate_location(struct dwarf_expression expression, struct saved_register *saved)
{
	const Dwarf_Op *other = take_op(&expression, DW_OP_regx);
	if (other) {
		saved->base = other->number;
		saved->is_sum = true;
		return other->number < REGISTER_COUNT && expression.left == 0;
	}
	/* libdw starts every other location with the CFA, whether or not it is used. */
	take_op(&expression, DW_OP_call_frame_cfa);
	saved->base = BASE_CFA;
	bool from_cfa = expression.left == 0 || expression.next->atom == DW_OP_plus_uconst ||
			expression.next->atom == DW_OP_stack_value;
	if (from_cfa ? !take_addend(&expression, &saved->offset)
		     : !take_register_sum(&expression, &saved->base, &saved->offset))
		return false;
	saved->is_sum = take_op(&expression, DW_OP_stack_value) != NULL;
	return expression.left == 0;
}

enum register_location { IN_PLACE, UNDEFINED, SAVED, TOO_COMPLEX };

static enum register_location find_register(Dwarf_Frame *frame, int column,
					    struct saved_register *saved)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
		return TOO_COMPLEX;
	if (count == 0)
		return ops ? UNDEFINED : IN_PLACE;
	return translate_location((struct dwarf_expression){ops, count}, saved) ? SAVED
										: TOO_COMPLEX;
}

static bool is_default_sp(const struct saved_register *saved)
{
	return saved->number == REGISTER_SP && saved->base == BASE_CFA && saved->is_sum &&
	       saved->offset == 0;
}

/* UNDEFINED counts as IN_PLACE here, because libdw reports it for rbx when a table has no rule. */
static bool translate_registers(Dwarf_Frame *frame, struct rule *rule)
{
	rule->unchanged = ARCH_KEPT_REGISTERS;
	for (int number = 0; number < REGISTER_PC; number++) {
		struct saved_register saved = {.number = number};
		enum register_location location = find_register(frame, number, &saved);
		if (location == TOO_COMPLEX)
			return false;
		if (location == SAVED && !is_default_sp(&saved))
			rule_save(rule, saved);
	}
	return true;
}

static enum rule_kind translate(Dwarf_Frame *frame, uint64_t address, struct rule *rule)
{
	bool is_signal_frame;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	Dwarf_Op *ops;
	size_t count;
	if (column < 0 || column >= REGISTER_COUNT || dwarf_frame_cfa(frame, &ops, &count) != 0)
		return RULE_NONE;
	if (is_signal_frame)
		rule->flags = RULE_TRAMPOLINE | RULE_CALLER_INTERRUPTED | RULE_MAY_SWITCH_STACKS;

	struct saved_register pc = {.number = REGISTER_PC};
	enum register_location location = find_register(frame, column, &pc);
	if (location == UNDEFINED)
		return RULE_ROOT;
	if (location == IN_PLACE)
		pc = (struct saved_register){.number = REGISTER_PC, .base = column, .is_sum = true};
	rule_save(rule, pc);
	bool is_simple = location != TOO_COMPLEX &&
			 translate_cfa((struct dwarf_expression){ops, count}, address, rule) &&
			 translate_registers(frame, rule);
	return is_simple ? RULE_SIMPLE : RULE_COMPLEX;
}

static bool look_up(Dwarf_CFI *table, uint64_t address, struct rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
		return false;
	*rule = (struct rule){0};
	rule->kind = translate(frame, address, rule);
	return rule->kind != RULE_NONE;
}

/*
 * libdw uses the search table only if its section comes before .eh_frame, and otherwise parses
 * every entry. BOLT and gold put it after, which would stall the sampler for tens of milliseconds.
 * With no section of that name, libdw finds both through the program header.
 */
static void open_eh_frame(struct cfi *cfi)
{
	Elf_Scn *entries = image_section(cfi->image, ".eh_frame");
	Elf_Scn *table = image_section(cfi->image, ".eh_frame_hdr");
	GElf_Shdr header;
	if (entries && elf_ndxscn(table) > elf_ndxscn(entries) && gelf_getshdr(entries, &header) &&
	    (cfi->renamed_elf = image_open_elf(cfi->image))) {
		header.sh_name = 0;
		gelf_update_shdr(elf_getscn(cfi->renamed_elf, elf_ndxscn(entries)), &header);
		cfi->eh_frame = dwarf_getcfi_elf(cfi->renamed_elf);
	}
	if (!cfi->eh_frame)
		cfi->eh_frame = dwarf_getcfi_elf(image_elf(cfi->image));
}

static bool eh_frame_rule(struct cfi *cfi, uint64_t address, struct rule *rule)
{
	if (!cfi->tried_eh_frame && image_elf(cfi->image))
		open_eh_frame(cfi);
	cfi->tried_eh_frame = true;
	return look_up(cfi->eh_frame, address, rule);
}

/* libdw decompresses every debug section that it sees, which can take seconds. */
static void hide_other_sections(Elf *elf, size_t wanted)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (elf_ndxscn(section) != wanted && gelf_getshdr(section, &header) &&
		    header.sh_type == SHT_PROGBITS) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
}

static void open_debug_frame(struct cfi *cfi)
{
	Elf_Scn *section = image_section(cfi->image, ".debug_frame");
	cfi->debug_elf = section ? image_open_elf(cfi->image) : NULL;
	if (!cfi->debug_elf)
		return;
	hide_other_sections(cfi->debug_elf, elf_ndxscn(section));
	cfi->debug = dwarf_begin_elf(cfi->debug_elf, DWARF_C_READ, NULL);
}

static bool debug_frame_rule(struct cfi *cfi, uint64_t address, struct rule *rule)
{
	if (!cfi->tried_debug_frame)
		open_debug_frame(cfi);
	cfi->tried_debug_frame = true;
	return look_up(dwarf_getcfi(cfi->debug), address, rule);
}

bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule *rule)
{
	return eh_frame_rule(cfi, address, rule) || debug_frame_rule(cfi, address, rule);
}

void cfi_deinit(struct cfi *cfi)
{
	if (cfi->eh_frame)
		dwarf_cfi_end(cfi->eh_frame);
	image_close_elf(cfi->image, cfi->renamed_elf);
	dwarf_end(cfi->debug);
	image_close_elf(cfi->image, cfi->debug_elf);
}
