#include "image/symbols.h"

#include "base/cleanup.h"
#include "image/function_name.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct symbol_table {
	struct bytes entries;
	struct bytes names;
	struct bytes versions;
};

static struct symbol_table table_in_section(const struct elf_view *file, const char *name)
{
	const struct elf_section *section = elf_view_section(file, name);
	if (!section || section->header.sh_link >= file->sections.count)
		return (struct symbol_table){0};
	struct bytes names = file->sections.items[section->header.sh_link].bytes;
	return (struct symbol_table){section->bytes, bytes_whole_strings(names), {0}};
}

static uint64_t dynamic_entry(const struct elf_view *file, int64_t tag)
{
	const Elf64_Phdr *segment = elf_view_segment(file, PT_DYNAMIC);
	struct bytes entries =
		segment ? elf_view_bytes_at(file, segment->p_vaddr) : (struct bytes){0};
	for (size_t offset = 0;; offset += sizeof(Elf64_Dyn)) {
		Elf64_Dyn entry = BYTES_GET(Elf64_Dyn, entries, offset);
		if (entry.d_tag == tag || entry.d_tag == DT_NULL)
			return entry.d_tag == tag ? entry.d_un.d_val : 0;
	}
}

static struct bytes dynamic_table(const struct elf_view *file, int64_t tag)
{
	uint64_t address = dynamic_entry(file, tag);
	return address ? elf_view_bytes_at(file, address) : (struct bytes){0};
}

/* Nothing records how many symbols there are, but the next table bounds them. */
static struct symbol_table table_in_segment(const struct elf_view *file)
{
	static const int64_t neighbours[] = {DT_STRTAB, DT_VERSYM, DT_HASH, DT_GNU_HASH};
	uint64_t start = dynamic_entry(file, DT_SYMTAB), size = UINT64_MAX;
	for (size_t i = 0; i < COUNT_OF(neighbours); i++)
		size = MIN(size, dynamic_entry(file, neighbours[i]) - start);
	struct bytes names = dynamic_table(file, DT_STRTAB);
	return (struct symbol_table){
		.entries = bytes_slice(dynamic_table(file, DT_SYMTAB), 0, size),
		.names = bytes_whole_strings(bytes_slice(names, 0, dynamic_entry(file, DT_STRSZ))),
	};
}

static struct symbol_table dynamic_symbols(const struct elf_view *file)
{
	struct symbol_table table = table_in_section(file, ".dynsym");
	if (table.entries.size == 0)
		table = table_in_segment(file);
	table.versions = dynamic_table(file, DT_VERSYM);
	return table;
}

static const char *name_in(const struct symbol_table *table, const Elf64_Sym *entry)
{
	if (entry->st_name >= table->names.size || table->names.data[entry->st_name] == '\0')
		return NULL;
	return (const char *)table->names.data + entry->st_name;
}

const char *dynamic_symbol_name(const struct elf_view *file, uint64_t index)
{
	struct symbol_table table = dynamic_symbols(file);
	Elf64_Sym entry = BYTES_GET(Elf64_Sym, table.entries, index * sizeof entry);
	return name_in(&table, &entry);
}

/* Where the symbol's code ends at the latest, or 0 if it is not code. */
static uint64_t end_of_code(const struct elf_view *file, const Elf64_Sym *entry)
{
	int type = ELF64_ST_TYPE(entry->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	if (entry->st_shndx == SHN_UNDEF || (!is_function && type != STT_NOTYPE))
		return 0;
	if (is_function && entry->st_size > 0)
		return entry->st_value + entry->st_size;

	/* Assembly often declares no type or size. Local labels lie inside a function. */
	if (entry->st_shndx >= file->sections.count ||
	    (!is_function && ELF64_ST_BIND(entry->st_info) == STB_LOCAL))
		return 0;
	const Elf64_Shdr *section = &file->sections.items[entry->st_shndx].header;
	if (!(section->sh_flags & SHF_EXECINSTR) || entry->st_value < section->sh_addr)
		return 0;
	return entry->st_size > 0 ? entry->st_value + entry->st_size
				  : section->sh_addr + section->sh_size;
}

static size_t stem_length(const char *name)
{
	size_t length = strnlen(name, MAX_NAME_LENGTH);
	const char *dot = memchr(name, '.', length);
	return dot ? (size_t)(dot - name) : length;
}

static void add_table(struct symbols *symbols, const struct elf_view *file,
		      struct symbol_table table)
{
	for (size_t i = 0; i < table.entries.size / sizeof(Elf64_Sym); i++) {
		Elf64_Sym entry = BYTES_GET(Elf64_Sym, table.entries, i * sizeof entry);
		uint64_t end = end_of_code(file, &entry);
		const char *name = end > entry.st_value ? name_in(&table, &entry) : NULL;
		if (!name)
			continue;
		if (!spans_add(&symbols->spans, entry.st_value, end, symbols->list.count))
			return;
		uint16_t version = BYTES_GET(uint16_t, table.versions, i * sizeof version);
		struct symbol symbol = {
			.name = name,
			.start = entry.st_value,
			.sized = entry.st_size > 0,
			.exported = ELF64_ST_BIND(entry.st_info) != STB_LOCAL,
			.weak = ELF64_ST_BIND(entry.st_info) == STB_WEAK,
			.obsolete = version & VERSION_IS_HIDDEN,
		};
		array_push(&symbols->list, symbol);
		if (ELF64_ST_TYPE(entry.st_info) == STT_GNU_IFUNC)
			interner_add(&symbols->ifuncs, name, stem_length(name));
	}
}

/* Aliases are compared by at most MAX_NAME_LENGTH characters, to bound the time. */
struct alias {
	const struct symbol *symbol;
	size_t length; /* without the version */
	size_t underscores;
	bool obsolete;
};

static struct alias alias_of(const struct symbol *symbol)
{
	const char *name = symbol->name;
	struct alias alias = {symbol, strnlen(name, MAX_NAME_LENGTH), 0, symbol->obsolete};
	const char *version = memchr(name, '@', alias.length);
	if (version) {
		alias.length = (size_t)(version - name);
		alias.obsolete |= version[1] != '@';
	}
	while (alias.underscores < alias.length && name[alias.underscores] == '_')
		alias.underscores++;
	return alias;
}

/* The vDSO's unprefixed aliases have the same names as their callers in the C library. */
static bool is_vdso_name(const struct alias *alias)
{
	return starts_with(alias->symbol->name, "__vdso_");
}

static bool is_better(const struct alias *a, const struct alias *b)
{
	const int preferences[] = {
		COMPARE(a->symbol->sized, b->symbol->sized),
		COMPARE(is_vdso_name(a), is_vdso_name(b)),
		COMPARE(a->symbol->exported, b->symbol->exported),
		COMPARE(b->underscores, a->underscores),
		COMPARE(b->obsolete, a->obsolete),
		COMPARE(b->length, a->length),
		COMPARE(b->symbol->weak, a->symbol->weak),
		strncmp(b->symbol->name, a->symbol->name, a->length),
	};
	for (size_t i = 0; i < COUNT_OF(preferences); i++)
		if (preferences[i] != 0)
			return preferences[i] > 0;
	return false;
}

static struct alias alias_at(const struct symbols *symbols, const struct span *span)
{
	return alias_of(&symbols->list.items[span->value]);
}

/* Chooses among symbols with one address, and maps their underscored names to the choice. */
static struct span choose_alias(struct symbols *symbols, const struct span *spans, size_t count)
{
	const struct span *chosen = spans;
	struct alias best = alias_at(symbols, chosen);
	for (size_t i = 1; i < count; i++) {
		struct alias alias = alias_at(symbols, &spans[i]);
		if (is_better(&alias, &best)) {
			best = alias;
			chosen = &spans[i];
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct alias alias = alias_at(symbols, &spans[i]);
		const char *name = alias.symbol->name;
		if (alias.underscores > 0 && !symbol_is_mangled(name) && &spans[i] != chosen)
			*(const char **)table_at(&symbols->public_names, name, alias.length) =
				best.symbol->name;
	}
	return *chosen;
}

/* Leaves one span for each start, and ends each label where the next symbol starts. */
static void merge_aliases(struct symbols *symbols)
{
	struct span *spans = symbols->spans.list.items;
	size_t count = symbols->spans.list.count, kept = 0;
	uint64_t end_of_sized = 0;
	for (size_t first = 0, next = 1; first < count; first = next++) {
		while (next < count && spans[next].start == spans[first].start)
			next++;
		struct span span = next - first == 1
					   ? spans[first]
					   : choose_alias(symbols, &spans[first], next - first);
		if (symbols->list.items[span.value].sized)
			end_of_sized = MAX(end_of_sized, span.end);
		else if (span.start < end_of_sized)
			continue;
		else if (next < count)
			span.end = MIN(span.end, spans[next].start);
		spans[kept++] = span;
	}
	symbols->spans.list.count = kept;
}

void symbols_init(struct symbols *symbols, const struct elf_view *const files[], size_t count)
{
	*symbols = (struct symbols){.public_names = TABLE_OF(const char *)};
	for (size_t i = 0; i < count; i++) {
		add_table(symbols, files[i], dynamic_symbols(files[i]));
		add_table(symbols, files[i], table_in_section(files[i], ".symtab"));
	}
	spans_sort(&symbols->spans);
	merge_aliases(symbols);
	spans_sort(&symbols->spans);
}

void symbols_deinit(struct symbols *symbols)
{
	array_deinit(&symbols->list);
	spans_deinit(&symbols->spans);
	table_deinit(&symbols->public_names);
	interner_deinit(&symbols->ifuncs);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	const struct span *span = spans_find(&symbols->spans, address);
	return span ? &symbols->list.items[span->value] : NULL;
}

char *symbols_function_name(const struct symbols *symbols, const char *symbol)
{
	AUTO_FREE char *name = function_name_of(symbol);
	if (interner_find(&symbols->ifuncs, name, stem_length(name)) && !strstr(name, ".resolver"))
		name[stem_length(name)] = '\0';
	const char **alias = table_find(&symbols->public_names, name, strlen(name));
	return alias ? function_name_of(*alias) : TAKE(name);
}
