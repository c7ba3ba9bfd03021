#include "unwind/greenlet.h"

#include "base/cleanup.h"
#include "image/stub.h"
#include "image/symbols.h"
#include "unwind/arch.h"

static uint64_t slot_called(const struct elf_view *view, struct jump_destination callee)
{
	if (callee.kind == GOES_THROUGH_POINTER)
		return callee.address;
	const struct elf_section *plt = elf_view_plt_at(view, callee.address);
	return callee.kind == GOES_TO_ADDRESS && plt ? stub_slot(plt, callee.address) : 0;
}

/* The module may be stripped, but it uses PyObject_Call for nothing else. */
bool is_greenlet_root(struct image *image, uint64_t return_address)
{
	if (!starts_with(basename(image_path(image)), "_greenlet."))
		return false;
	AUTO(elf_view_deinit) struct elf_view view;
	elf_view_init(&view, image_elf(image));
	uint64_t slot = slot_called(&view, arch_callee(image, return_address));
	Elf64_Rela relocation;
	if (!slot || !elf_view_relocation_at(&view, slot, &relocation))
		return false;
	const char *callee = dynamic_symbol_name(&view, ELF64_R_SYM(relocation.r_info));
	return callee && strcmp(callee, "PyObject_Call") == 0;
}
