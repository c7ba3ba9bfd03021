#include "model/language.h"

#include "base/macros.h"

#include <string.h>

static const struct language_info rows[] = {
	[LANGUAGE_NATIVE] = {"native", false, "native", 72, 0.115, "Native", "blue"},
	[LANGUAGE_PYTHON] = {"python", true, "Python", 248, 0.095, "Python", "yellow"},
	[LANGUAGE_JIT] = {"jit", false, "JIT", 298, 0.09, "JIT", "green"},
	[LANGUAGE_MARKER] = {"marker", false, "no code", 260, 0.01, "Other", "grey"},
	[LANGUAGE_UNKNOWN] = {NULL, false, "native", 72, 0.115, "Other", "grey"},
	/* These get an id only in a set that they are added to. */
	{"kernel", false, "kernel", 38, 0.11, "Kernel", "orange"},
	{"java", true, "Java", 155, 0.1, "Java", "purple"},
	{"javascript", true, "JavaScript", 110, 0.11, "JavaScript", "yellow"},
	{"ruby", true, "Ruby", 10, 0.11, "Ruby", "red"},
	{"php", true, "PHP", 325, 0.1, "PHP", "magenta"},
	{"perl", true, "Perl", 200, 0.09, "Perl", "brown"},
};

/* Returns COUNT_OF(rows) if no row has the name. */
static size_t find_row(const char *name)
{
	size_t row = 0;
	while (row < COUNT_OF(rows) && !(rows[row].name && strcmp(rows[row].name, name) == 0))
		row++;
	return row;
}

/* The colours depend only on the name, so a language looks the same in every profile. */
static struct language_info default_info(const char *name)
{
	static const struct {
		int hue;
		const char *color;
	} unused[] = {{5, "red"}, {105, "brown"}, {180, "purple"}, {215, "magenta"}};
	size_t sum = 0;
	for (const char *letter = name; *letter; letter++)
		sum += (unsigned char)*letter;
	size_t pick = sum % COUNT_OF(unused);
	return (struct language_info){
		.name = name,
		.interpreted = true,
		.title = name,
		.hue = unused[pick].hue,
		.chroma = 0.095,
		.category = name,
		.category_color = unused[pick].color,
	};
}

void language_set_deinit(struct language_set *set)
{
	interner_deinit(&set->names);
	array_deinit(&set->added);
}

language_id language_set_add(struct language_set *set, const char *name)
{
	if (!name || !*name)
		return LANGUAGE_UNKNOWN;
	size_t row = find_row(name);
	if (row < LANGUAGE_FIRST_ADDED)
		return (language_id)row;

	uint32_t number = interner_add(&set->names, name, strlen(name));
	if (number > set->added.count) {
		const char *kept = interner_get(&set->names, number)->bytes;
		array_push(&set->added, row < COUNT_OF(rows) ? rows[row] : default_info(kept));
	}
	return LANGUAGE_FIRST_ADDED + number - 1;
}

const struct language_info *language_set_get(const struct language_set *set, language_id id)
{
	return id < LANGUAGE_FIRST_ADDED ? &rows[id] : &set->added.items[id - LANGUAGE_FIRST_ADDED];
}
