#include "runtime/python/dispatch.h"

#include "base/macros.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

/* Prefixes, so that they also cover the parts and copies that a compiler makes. */
static const char *const dispatch_prefixes[] = {
	"PyEval_Eval",
	"_PyEval_Eval",
	"_PyEval_Vector",
	"_TAIL_CALL_",
	"PyObject_Call",
	"_PyObject_Call",
	"PyObject_Vectorcall",
	"_PyObject_Vectorcall",
	"_PyObject_FastCall",
	"_PyObject_MakeTpCall",
	"PyVectorcall_Call",
	"_PyVectorcall_Call",
	"_PyFunction_Vectorcall",
	"PyCFunction_Call",
	"_PyCallMethodDescriptor",
	"_Py_BuiltinCall",
	"_Py_CallBuiltin",
	"_Py_VectorCall",
	"call_function",
	"do_call_core",
	"cfunction_call",
	"cfunction_vectorcall",
	"method_vectorcall",
	"object_vacall",
	"vectorcall_",
	"wrapperdescr_",
	"slot_tp_",
	"type_call",
	"gen_send_ex",
	"gen_iternext",
	"PyGen_am_send",
	"PyIter_Send",
};

/* Functions that the prefixes would catch by mistake. */
static const char *const other_prefixes[] = {"PyObject_Calloc", "_PyObject_Calloc"};

static bool has_prefix(const char *name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (name[0] == prefixes[i][0] && !strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

bool is_dispatch_function(const char *name)
{
	return has_prefix(name, dispatch_prefixes, COUNT_OF(dispatch_prefixes)) &&
	       !has_prefix(name, other_prefixes, COUNT_OF(other_prefixes));
}

static void add_symbols(struct dispatch_table *table, Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0)
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (name && is_dispatch_function(name))
			array_push(&table->ranges,
				   (struct dispatch_range){symbol.st_value,
							   symbol.st_value + symbol.st_size});
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct dispatch_range *left = a, *right = b;
	return COMPARE(left->start, right->start);
}

void dispatch_table_init(struct dispatch_table *table, struct image *image)
{
	Elf_Scn *section = image_section(image, ".symtab");
	*table = (struct dispatch_table){.complete = section != NULL};
	if (!section)
		section = image_section(image, ".dynsym");
	if (section)
		add_symbols(table, image_elf(image), section);
	array_sort(&table->ranges, compare_starts);
}

void dispatch_table_deinit(struct dispatch_table *table)
{
	array_deinit(&table->ranges);
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct dispatch_range *range = item;
	return address < range->start ? -1 : address >= range->end;
}

bool dispatch_table_has(const struct dispatch_table *table, uint64_t address)
{
	return table->ranges.count > 0 &&
	       bsearch(&address, table->ranges.items, table->ranges.count,
		       sizeof *table->ranges.items, compare_to_range);
}
