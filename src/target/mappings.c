#include "target/mappings.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

/* The kernel's struct procmap_query, which the headers of most distributions still lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define QUERY_REQUEST _IOWR('f', 17, struct query)
enum { QUERY_EXECUTABLE = 0x04, QUERY_OR_NEXT = 0x10, QUERY_FILE_BACKED = 0x20 };

static enum mapping_answer ask(int maps_fd, struct query query, struct mapping *mapping)
{
	query.size = sizeof query;
	if (ioctl(maps_fd, QUERY_REQUEST, &query) != 0) {
		if (errno == ENOENT)
			return MAPPING_ABSENT;
		return errno == ESRCH ? MAPPING_PROCESS_GONE : MAPPING_CANNOT_ASK;
	}
	*mapping = (struct mapping){
		.start = query.start,
		.end = query.end,
		.offset = query.offset,
		.device = makedev(query.major, query.minor),
		.inode = query.inode,
		.name = query.name_size > 0 ? (const char *)query.name : "",
	};
	return MAPPING_FOUND;
}

enum mapping_answer mapping_query(int maps_fd, uint64_t address, struct mapping *mapping)
{
	return ask(maps_fd, (struct query){.flags = QUERY_EXECUTABLE, .address = address}, mapping);
}

static void add(struct mapping_list *list, struct mapping mapping)
{
	/* Mappings that change while they are listed can come out overlapping. */
	size_t count = list->mappings.count;
	if (count > 0 && mapping.start < list->mappings.items[count - 1].end)
		return;
	uint32_t name = interner_add(&list->names, mapping.name, strlen(mapping.name));
	mapping.name = interner_get(&list->names, name)->bytes;
	array_push(&list->mappings, mapping);
}

/* The kernel skips the other mappings itself, many times faster than it would print them. */
static enum mapping_answer ask_for_each(struct mapping_list *list, int maps_fd,
					enum mapping_filter filter)
{
	char name[PATH_MAX];
	struct query query = {
		.flags = QUERY_OR_NEXT |
			 (filter == MAPPINGS_OF_CODE ? QUERY_EXECUTABLE : QUERY_FILE_BACKED),
		.name = (uintptr_t)name,
		.name_size = sizeof name,
	};
	struct mapping mapping;
	enum mapping_answer answer;
	while ((answer = ask(maps_fd, query, &mapping)) == MAPPING_FOUND) {
		add(list, mapping);
		query.address = mapping.end;
	}
	return answer;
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
	unescape_newlines(line);
	mapping.name = line + strspn(line, " ");
	if (filter == MAPPINGS_OF_CODE || mapping.inode != 0)
		add(list, mapping);
}

void mapping_list_parse(struct mapping_list *list, char *maps_text, enum mapping_filter filter)
{
	while (maps_text)
		parse_line(list, strsep(&maps_text, "\n"), filter);
}

bool mapping_list_read(struct mapping_list *list, pid_t tid, enum mapping_filter filter)
{
	AUTO_CLOSE int maps_fd = procfs_open("%d/maps", tid);
	if (maps_fd < 0)
		return false;
	enum mapping_answer last = ask_for_each(list, maps_fd, filter);
	if (last == MAPPING_CANNOT_ASK) {
		list->mappings.count = 0;
		AUTO_FREE char *text = procfs_read(NULL, "%d/maps", tid);
		mapping_list_parse(list, text, filter);
	}
	return last != MAPPING_PROCESS_GONE && list->mappings.count > 0;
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
