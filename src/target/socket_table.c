#include "target/socket_table.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <netinet/tcp.h>
#include <string.h>

enum { WORD_DIGITS = 8 };

void socket_table_deinit(struct socket_table *table)
{
	array_deinit(&table->sockets);
	map_deinit(&table->listening_ports);
}

struct in6_addr mapped_address(uint32_t ipv4)
{
	return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), ipv4}};
}

/* "0100007F:1F90": the address's words as they lie in memory, and the port. */
static struct socket_end parse_end(const char *text)
{
	struct socket_end end = {0};
	size_t length = strcspn(text, ":");
	for (size_t i = 0; i < MIN(length / WORD_DIGITS, COUNT_OF(end.address.s6_addr32)); i++) {
		char digits[WORD_DIGITS + 1] = "";
		memcpy(digits, text + i * WORD_DIGITS, WORD_DIGITS);
		end.address.s6_addr32[i] = (uint32_t)strtoul(digits, NULL, 16);
	}
	if (length == WORD_DIGITS)
		end.address = mapped_address(end.address.s6_addr32[0]);
	end.port = text[length] ? (uint16_t)strtoul(text + length + 1, NULL, 16) : 0;
	return end;
}

static void add_line(struct socket_table *table, char *line)
{
	enum { LOCAL = 1, PEER, STATE, INODE = 9, WORDS };
	char *words[WORDS], *rest;
	for (int i = 0; i < WORDS; i++)
		if (!(words[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return;
	struct internet_socket socket = {strtoull(words[INODE], NULL, 10), parse_end(words[LOCAL]),
					 parse_end(words[PEER])};
	if (socket.inode)
		array_push(&table->sockets, socket);
	if (strtol(words[STATE], NULL, 16) == TCP_LISTEN)
		map_put(&table->listening_ports, socket.local.port, table);
}

static int compare_inodes(const void *a, const void *b)
{
	return COMPARE(((const struct internet_socket *)a)->inode,
		       ((const struct internet_socket *)b)->inode);
}

void socket_table_read(struct socket_table *table, pid_t tid, const char *file)
{
	AUTO_FREE char *text = procfs_read(NULL, "%d/net/%s", tid, file);
	socket_table_deinit(table);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		add_line(table, line);
	array_sort(&table->sockets, compare_inodes);
}

const struct internet_socket *socket_table_find(const struct socket_table *table, uint64_t inode)
{
	struct internet_socket key = {.inode = inode};
	return table->sockets.count == 0 ? NULL
					 : bsearch(&key, table->sockets.items, table->sockets.count,
						   sizeof key, compare_inodes);
}
