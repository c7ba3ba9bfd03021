#include "runtime/ruby/yjit.h"

#include "base/macros.h"
#include "base/text.h"
#include "runtime/ruby/machine.h"

#include <gelf.h>

enum { SEARCHED_STACK_BYTES = 1024 };

void ruby_yjit_probe(struct ruby_yjit *yjit, struct image *image)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = image_section(image, ".symtab");
	Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	*yjit = (struct ruby_yjit){0};
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name =
			elf_strptr(image_elf(image), header.sh_link, symbol.st_name) ?: "";
		if (symbol.st_size == sizeof(bool) && strcmp(name, "rb_yjit_enabled_p") == 0)
			yjit->is_enabled = symbol.st_value;
		/* It is generic, so there is a copy for each kind of work. */
		if (!starts_with(name, "_ZN4yjit5stats17with_compile_time") ||
		    yjit->count == COUNT_OF(yjit->returns))
			continue;
		uint64_t address = ruby_return_of_timed_call(image, symbol.st_value);
		if (address)
			yjit->returns[yjit->count++] = address;
	}
}

bool ruby_yjit_is_enabled(const struct ruby_yjit *yjit, uint64_t bias, const struct memory *memory)
{
	uint8_t is_enabled;
	return yjit->count > 0 && yjit->is_enabled &&
	       memory_read(memory, yjit->is_enabled + bias, &is_enabled, 1) && is_enabled;
}

bool ruby_yjit_is_compiling(const struct ruby_yjit *yjit, uint64_t bias,
			    const struct memory *memory, uint64_t tag)
{
	uint64_t words[SEARCHED_STACK_BYTES / RUBY_WORD];
	if (!memory_read(memory, tag - sizeof words, words, sizeof words))
		return false;
	for (size_t i = 0; i < yjit->count; i++)
		for (size_t j = 0; j < COUNT_OF(words); j++)
			if (words[j] == yjit->returns[i] + bias)
				return true;
	return false;
}
