#include "unwind/libunwind_step.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <dwarf.h>
#include <gelf.h>
#include <libunwind-ptrace.h>

/* A DWARF expression can loop forever. libunwind reads its opcodes as memory, so this bounds it. */
enum { MAX_READS_PER_STEP = 50000 };

_Static_assert((int)UNW_REG_SP == REGISTER_SP, "libunwind numbers registers as DWARF does");

struct libunwind_session {
	unw_addr_space_t space;
	void *tables; /* libunwind-ptrace's, tied to one thread; NULL until needed */
};

struct libunwind_call {
	struct libunwind_session *session;
	struct walker *walker;
	const struct walk_cursor *frame;
	unsigned reads;
	bool found_table;
	enum step failure;
};

/* _UPT_find_proc_info passes its own argument to the accessors, so they find their context here. */
static _Thread_local struct libunwind_call *current_call;

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
			  int need_unwind_info, void *unused)
{
	(void)unused;
	int status = _UPT_find_proc_info(space, pc, info, need_unwind_info,
					 current_call->session->tables);
	current_call->found_table |= status >= 0;
	return status;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *unused)
{
	(void)space, (void)address, (void)unused;
	return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int write,
			 void *unused)
{
	(void)space, (void)unused;
	if (write || ++current_call->reads > MAX_READS_PER_STEP)
		return -UNW_EINVAL;
	const struct region *region = current_call->frame->region;
	size_t size;
	const uint8_t *bytes = image_bytes_at(region->image, address - region->bias, &size);
	if (bytes) {
		*word = 0;
		memcpy(word, bytes, MIN(size, sizeof *word));
		return 0;
	}
	struct walker *walker = current_call->walker;
	if (stack_read(&walker->stack, address, word))
		return 0;
	walker->missing_address = address;
	if (!walker->input->held)
		current_call->failure = STEP_NEEDS_STACK;
	return -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *unused)
{
	(void)space, (void)unused;
	const struct walk_cursor *frame = current_call->frame;
	if (write || !registers_has(&frame->registers, number)) {
		current_call->failure = STEP_NEEDS_REGISTERS;
		return -UNW_EBADREG;
	}
	/* libunwind treats the frame as a leaf, so give it a PC within the call. */
	*value = frame->registers.values[number] -
		 (number == REGISTER_PC && frame->pc_is_return_address);
	return 0;
}

static int no_float_register(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value,
			     int write, void *unused)
{
	(void)space, (void)number, (void)value, (void)write, (void)unused;
	return -UNW_EBADREG;
}

struct libunwind_session *libunwind_session_create(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_proc_info,
		.put_unwind_info = _UPT_put_unwind_info,
		.get_dyn_info_list_addr = no_dynamic_info,
		.access_mem = access_memory,
		.access_reg = access_register,
		.access_fpreg = no_float_register,
	};
	struct libunwind_session *session = xcalloc(1, sizeof *session);
	session->space = unw_create_addr_space(&accessors, 0);
	if (!session->space)
		abort();
	/*
	 * A cache hit would skip find_proc_info, which is how a step by a table is told from a
	 * guess.
	 */
	unw_set_caching_policy(session->space, UNW_CACHE_NONE);
	return session;
}

static void drop_tables(struct libunwind_session *session)
{
	if (session->tables)
		_UPT_destroy(TAKE(session->tables));
}

void libunwind_session_destroy(struct libunwind_session *session)
{
	if (!session)
		return;
	drop_tables(session);
	unw_destroy_addr_space(session->space);
	free(session);
}

static bool is_valid_segment(Elf *elf, const Elf64_Phdr *segment)
{
	static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					       DW_EH_PE_datarel | DW_EH_PE_sdata4};
	enum { HEADER_BYTES = 12 };
	size_t size;
	const char *file = elf_rawfile(elf, &size);
	if (segment->p_offset > size || segment->p_filesz > size - segment->p_offset)
		return false;
	const char *bytes = file + segment->p_offset;
	if (segment->p_type == PT_GNU_EH_FRAME)
		return segment->p_filesz >= HEADER_BYTES &&
		       memcmp(bytes, usual_header, sizeof usual_header) == 0;
	if (segment->p_type != PT_DYNAMIC)
		return true;
	size_t entries = segment->p_filesz / sizeof(Elf64_Dyn);
	return entries > 0 && memcmp(bytes + (entries - 1) * sizeof(Elf64_Dyn),
				     &(Elf64_Sxword){DT_NULL}, sizeof(Elf64_Sxword)) == 0;
}

/*
 * libunwind-ptrace opens the path in `maps`, up to its first blank, and does not validate the
 * headers of that file. It aborts on a search table in an unusual encoding.
 */
static bool is_safe_to_open(const struct module *module)
{
	Elf *elf = image_elf(module->image);
	const Elf64_Phdr *segments;
	size_t count = image_segments(module->image, &segments);
	GElf_Ehdr header;
	if (strpbrk(image_path(module->image), " \t\n") || !module_is_at_its_path(module) ||
	    !gelf_getehdr(elf, &header) || header.e_phnum != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!is_valid_segment(elf, &segments[i]))
			return false;
	return true;
}

static bool read_register(unw_cursor_t *cursor, int number, unsigned ours, struct registers *into)
{
	unw_word_t value;
	if (unw_get_reg(cursor, number, &value) != 0)
		return false;
	registers_set(into, ours, value);
	return true;
}

static bool try_step(struct registers *caller)
{
	unw_cursor_t cursor;
	if (unw_init_remote(&cursor, current_call->session->space, current_call) != 0 ||
	    unw_step(&cursor) <= 0 || !current_call->found_table ||
	    current_call->failure != STEP_LOST)
		return false;
	*caller = (struct registers){0};
	for (int number = 0; number < REGISTER_COUNT; number++)
		if (ARCH_KEPT_REGISTERS & REGISTER_BIT(number))
			read_register(&cursor, number, number, caller);
	return read_register(&cursor, UNW_REG_SP, REGISTER_SP, caller) &&
	       read_register(&cursor, UNW_REG_IP, REGISTER_PC, caller);
}

enum step libunwind_step(struct libunwind_session *session, struct walker *walker,
			 const struct walk_cursor *frame, struct registers *caller)
{
	if (!session || !is_safe_to_open(frame->region->module))
		return STEP_LOST;
	if (!session->tables)
		session->tables = _UPT_create(walker->input->tid);

	struct libunwind_call this = {
		.session = session, .walker = walker, .frame = frame, .failure = STEP_LOST};
	current_call = &this;
	bool stepped = session->tables && try_step(caller);
	current_call = NULL;
	if (this.found_table)
		return stepped ? STEP_DONE : this.failure;
	drop_tables(session); /* the thread that they are tied to may have ended */
	return STEP_LOST;
}
