/* The internet sockets of a network namespace, as /proc/PID/net lists them. */
#pragma once

#include "base/array.h"
#include "base/map.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

/* An IPv4 address is mapped into IPv6. */
struct socket_end {
	struct in6_addr address;
	uint16_t port; /* 0 if it has none */
};

struct internet_socket {
	uint64_t inode;
	struct socket_end local;
	struct socket_end peer;
};

/* All zeros is empty. */
struct socket_table {
	ARRAY(struct internet_socket) sockets; /* by inode */
	struct map listening_ports;
};

void socket_table_deinit(struct socket_table *table);

/*
 * Replaces the table with a file such as "tcp6". That takes milliseconds however few sockets there
 * are, as the kernel visits each bucket of its hash table (established_get_first).
 */
void socket_table_read(struct socket_table *table, pid_t tid, const char *file);
/* Returns NULL if it is not there. */
const struct internet_socket *socket_table_find(const struct socket_table *table, uint64_t inode);

struct in6_addr mapped_address(uint32_t ipv4);
