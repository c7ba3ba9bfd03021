#include "runtime/dispatch_table.h"

#include "base/alloc.h"
#include "base/macros.h"

#include <gelf.h>
#include <stdlib.h>

static void add_symbols(struct dispatch_table *table, const struct runtime_ops *ops, Elf *elf,
			Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0)
			continue;
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!name || !ops->is_dispatch(name))
			continue;
		*array_append(&table->ranges) = (struct dispatch_range){
			.start = symbol.st_value,
			.end = symbol.st_value + symbol.st_size,
			.is_evaluation_loop =
				ops->is_evaluation_loop && ops->is_evaluation_loop(name),
			.starts_frames = ops->starts_frames && ops->starts_frames(name),
		};
	}
}

static int compare_starts(const void *a, const void *b)
{
	const struct dispatch_range *left = a, *right = b;
	return COMPARE(left->start, right->start);
}

/* The key is the address of the hook, since the row's own address keys its probe. */
static void *build_table(struct image *image, const void *key)
{
	const struct runtime_ops *ops = CONTAINER_OF(key, const struct runtime_ops, is_dispatch);
	Elf_Scn *section = image_section(image, ".symtab");
	struct dispatch_table *table = xcalloc(1, sizeof *table);
	*table = (struct dispatch_table){.image = image,
					 .is_dispatch = ops->is_dispatch,
					 .walks_compiled_code = ops->step != NULL,
					 .complete = section != NULL,
					 .loop_calls_itself = ops->starts_frames != NULL};
	if (!section)
		section = image_section(image, ".dynsym");
	if (section && table->is_dispatch)
		add_symbols(table, ops, image_elf(image), section);
	if (!table->complete && ops->find_unnamed_dispatch)
		ops->find_unnamed_dispatch(image, table);
	array_sort(&table->ranges, compare_starts);
	return table;
}

static void destroy_table(void *memo)
{
	struct dispatch_table *table = memo;
	array_deinit(&table->ranges);
	free(table);
}

const struct dispatch_table *dispatch_table_of(struct image *image, const struct runtime_ops *ops)
{
	return image_memo(image, &ops->is_dispatch, build_table, destroy_table);
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct dispatch_range *range = item;
	return address < range->start ? -1 : address >= range->end;
}

static const struct dispatch_range *find_range(const struct dispatch_table *table, uint64_t address)
{
	if (table->ranges.count == 0)
		return NULL;
	return bsearch(&address, table->ranges.items, table->ranges.count,
		       sizeof *table->ranges.items, compare_to_range);
}

bool dispatch_table_has(const struct dispatch_table *table, uint64_t address)
{
	return find_range(table, address) != NULL;
}

bool dispatch_table_starts_frames(const struct dispatch_table *table, uint64_t address)
{
	const struct dispatch_range *range = find_range(table, address);
	return range && range->starts_frames;
}

bool dispatch_table_has_loop(const struct dispatch_table *table, uint64_t address)
{
	const struct dispatch_range *range = find_range(table, address);
	return range && range->is_evaluation_loop;
}
