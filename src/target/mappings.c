#include "target/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

void mapping_list_add(struct mapping_list *list, struct mapping mapping)
{
	/* Mappings that change while they are listed can come out overlapping. */
	size_t count = list->mappings.count;
	if (count > 0 && mapping.start < list->mappings.items[count - 1].end)
		return;
	uint32_t name = interner_add(&list->names, mapping.name, strlen(mapping.name));
	mapping.name = interner_get(&list->names, name)->bytes;
	array_push(&list->mappings, mapping);
}

static void unescape_newlines(char *name)
{
	static const char escape[] = "\\012";
	while ((name = strstr(name, escape))) {
		const char *rest = name + strlen(escape);
		*name++ = '\n';
		memmove(name, rest, strlen(rest) + 1);
	}
}

/* Reads a number and steps over the separator that follows it. */
static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);
	*text += **text != '\0';
	return number;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE NAME */
static void parse_line(struct mapping_list *list, char *line, enum mapping_filter filter)
{
	struct mapping mapping;
	mapping.start = take_number(&line, 16);
	mapping.end = take_number(&line, 16);
	const char *permissions = strsep(&line, " ");
	if (!line || (filter == MAPPINGS_OF_CODE && !strchr(permissions, 'x')))
		return;
	mapping.offset = take_number(&line, 16);
	unsigned major = take_number(&line, 16);
	mapping.device = makedev(major, take_number(&line, 16));
	mapping.inode = take_number(&line, 10);
	mapping.has_no_access = strncmp(permissions, "---", 3) == 0;
	unescape_newlines(line);
	mapping.name = line + strspn(line, " ");
	if (filter == MAPPINGS_OF_CODE || (mapping.inode != 0) == (filter == MAPPINGS_OF_FILES))
		mapping_list_add(list, mapping);
}

void mapping_list_parse(struct mapping_list *list, char *maps_text, enum mapping_filter filter)
{
	while (maps_text)
		parse_line(list, strsep(&maps_text, "\n"), filter);
}

void mapping_list_deinit(struct mapping_list *list)
{
	array_deinit(&list->mappings);
	interner_deinit(&list->names);
}

bool mappings_agree(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device &&
	       (a->inode == 0 || a->start - a->offset == b->start - b->offset);
}
