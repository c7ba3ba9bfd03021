#include "target/socket_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "target/descriptors.h"
#include "target/procfs.h"
#include "target/socket_table.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <sys/un.h>

enum {
	MOST_NAMES = 1 << 14,
	TABLE_PAUSE_FACTOR = 50, /* times what reading it took */
	FIRST_EPHEMERAL_PORT = 32768,
};

static const struct protocol {
	const char *kernel_name;
	const char *file;
	const char *word;
	bool has_connections;
} protocols[] = {
	{"TCP", "tcp", "tcp", true},
	{"TCPv6", "tcp6", "tcp", true},
	{"UDP", "udp", "udp", false},
	{"UDPv6", "udp6", "udp", false},
};

/* One protocol in one namespace. */
struct network {
	const struct protocol *protocol;
	struct socket_table table;
	struct map service_ports; /* of peers that were connected to */
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
	struct sockaddr_un local;
};

void socket_names_deinit(struct socket_names *names)
{
	map_for_each (slot, &names->by_inode)
		free(slot->value);
	map_deinit(&names->by_inode);
	map_for_each (slot, &names->networks) {
		struct network *network = slot->value;
		socket_table_deinit(&network->table);
		map_deinit(&network->service_ports);
		free(network);
	}
	map_deinit(&names->networks);
}

/* The lines of the two controllers of version 1 that mark sockets, as a new string. */
static char *traffic_classes_of(const char *process)
{
	AUTO_FREE char *cgroups = procfs_read(NULL, "%s/cgroup", process);
	const char *lines[] = {cgroups ? strstr(cgroups, "net_cls") : NULL,
			       cgroups ? strstr(cgroups, "net_prio") : NULL};
	for (char *end = cgroups; end && (end = strchr(end, '\n'));)
		*end++ = '\0';
	return xasprintf("%s\n%s", lines[0] ?: "", lines[1] ?: "");
}

bool socket_may_be_borrowed_from(pid_t pid)
{
	AUTO_FREE char *number = xasprintf("%d", pid);
	AUTO_FREE char *theirs = traffic_classes_of(number), *own = traffic_classes_of("self");
	return strcmp(theirs, own) == 0;
}

/* Returns false if the kernel is older than 5.6, or refuses. An end that is lacking stays zeros. */
static bool ask_socket(const struct target_socket *socket, union socket_address *local,
		       union socket_address *peer)
{
	AUTO_CLOSE int fd = socket->may_be_borrowed ? kernel_copy_fd(socket->pid, socket->fd) : -1;
	socklen_t size = sizeof *local - 1;
	struct stat file;
	if (fd < 0 || fstat(fd, &file) != 0 || file.st_ino != socket->inode ||
	    getsockname(fd, &local->any, &size) != 0)
		return false;
	/* Unlike getpeername, this answers while a connection is still being made. */
	if (local->any.sa_family == AF_INET || local->any.sa_family == AF_INET6)
		getsockopt(fd, SOL_SOCKET, SO_PEERNAME, peer, &size);
	else
		getpeername(fd, &peer->any, &(socklen_t){sizeof *peer - 1});
	return true;
}

static struct socket_end end_of(const union socket_address *address)
{
	if (address->any.sa_family == AF_INET)
		return (struct socket_end){mapped_address(address->ipv4.sin_addr.s_addr),
					   ntohs(address->ipv4.sin_port)};
	return (struct socket_end){address->ipv6.sin6_addr, ntohs(address->ipv6.sin6_port)};
}

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof "[]"];
};

static struct address_text as_text(const struct in6_addr *address)
{
	struct address_text result;
	char bare[INET6_ADDRSTRLEN];
	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], result.text, sizeof result.text);
	else
		snprintf(result.text, sizeof result.text, "[%s]",
			 inet_ntop(AF_INET6, address, bare, sizeof bare));
	return result;
}

static struct network *network_of(struct socket_names *names, pid_t tid,
				  const struct protocol *protocol)
{
	uint64_t key = procfs_stat("%d/ns/net", tid).st_ino * COUNT_OF(protocols) +
		       (uint64_t)(protocol - protocols);
	if (!map_get(&names->networks, key))
		map_put(&names->networks, key, xcalloc(1, sizeof(struct network)));
	struct network *network = map_get(&names->networks, key);
	network->protocol = protocol;
	return network;
}

/* Returns NULL if it is too soon to read the table again. */
static const struct internet_socket *look_up(struct socket_names *names, struct network *network,
					     const struct target_socket *socket, const char *file)
{
	const struct internet_socket *found = socket_table_find(&network->table, socket->inode);
	int64_t start_nsec = kernel_now();
	if (found || (start_nsec < names->table_due_nsec && !names->never_pauses))
		return found;
	socket_table_read(&network->table, socket->tid, file);
	/* The first few may come at once, as a program has a few kinds of socket. */
	int64_t pause_nsec = (kernel_now() - start_nsec) * TABLE_PAUSE_FACTOR;
	names->table_due_nsec =
		MAX(names->table_due_nsec, start_nsec - 4 * pause_nsec) + pause_nsec;
	return socket_table_find(&network->table, socket->inode);
}

static char *name_of_unconnected(const struct protocol *protocol, const struct socket_end *local)
{
	if (!local->port || (!protocol->has_connections && local->port >= FIRST_EPHEMERAL_PORT))
		return xasprintf("%s socket", protocol->word);
	return xasprintf("%s listening on %s:%u", protocol->word, as_text(&local->address).text,
			 local->port);
}

/* A listener may have been closed since it accepted the connection. */
static char *name_of_connected(struct network *network, const struct internet_socket *ends)
{
	const char *word = network->protocol->word;
	if (map_get(&network->table.listening_ports, ends->local.port) ||
	    (ends->local.port < FIRST_EPHEMERAL_PORT && ends->peer.port >= FIRST_EPHEMERAL_PORT &&
	     !map_get(&network->service_ports, ends->peer.port)))
		return xasprintf("%s %s to port %u", word, as_text(&ends->peer.address).text,
				 ends->local.port);
	map_put(&network->service_ports, ends->peer.port, network);
	return xasprintf("%s %s:%u", word, as_text(&ends->peer.address).text, ends->peer.port);
}

/* Only the table tells which side accepted a connection, but it need not for each. */
static char *internet_name(struct socket_names *names, const struct target_socket *socket,
			   const struct protocol *protocol, bool *is_final)
{
	struct network *network = network_of(names, socket->tid, protocol);
	const struct map *listening = &network->table.listening_ports;
	union socket_address local = {0}, peer = {0};
	bool was_asked = ask_socket(socket, &local, &peer);
	struct internet_socket ends = {socket->inode, end_of(&local), end_of(&peer)};
	if (!was_asked ||
	    (protocol->has_connections && ends.peer.port && !map_get(listening, ends.local.port) &&
	     !map_get(&network->service_ports, ends.peer.port))) {
		const struct internet_socket *listed =
			look_up(names, network, socket, protocol->file);
		*is_final = listed != NULL;
		if (!listed)
			return xasprintf("%s %s", protocol->word,
					 was_asked ? as_text(&ends.peer.address).text : "socket");
		ends = was_asked ? ends : *listed;
	}
	if (!ends.peer.port) {
		*is_final = protocol->has_connections && ends.local.port;
		return name_of_unconnected(protocol, &ends.local);
	}
	return name_of_connected(network, &ends);
}

/* NULL if it has none. An abstract name starts with a NUL, which is shown as "@". */
static const char *path_of(union socket_address *address)
{
	char *path = address->local.sun_path;
	if (!path[0] && path[1])
		path[0] = '@';
	return path[0] ? path : NULL;
}

static char *unix_name(const struct target_socket *socket, bool *is_final)
{
	union socket_address local = {0}, peer = {0};
	bool was_asked = ask_socket(socket, &local, &peer);
	bool is_connected = peer.any.sa_family == AF_UNIX;
	if (path_of(&peer))
		return xasprintf("unix %s", path_of(&peer));
	if (path_of(&local))
		return xasprintf("unix %s %s", is_connected ? "client of" : "listening on",
				 path_of(&local));
	*is_final = is_connected || !was_asked;
	return xstrdup("unix socket");
}

static char *read_name(struct socket_names *names, const struct target_socket *socket,
		       bool *is_final)
{
	/* A table that has been read names all its connections, with no further system call. */
	map_for_each (slot, &names->networks) {
		struct network *network = slot->value;
		const struct internet_socket *listed =
			socket_table_find(&network->table, socket->inode);
		if (listed && listed->peer.port && network->protocol->has_connections)
			return name_of_connected(network, listed);
	}
	struct protocol_name kind = descriptor_protocol(socket->tid, (uint64_t)socket->fd);
	for (size_t i = 0; i < COUNT_OF(protocols); i++)
		if (strcmp(kind.text, protocols[i].kernel_name) == 0)
			return internet_name(names, socket, &protocols[i], is_final);
	if (starts_with(kind.text, "UNIX"))
		return unix_name(socket, is_final);
	for (char *letter = kind.text; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return xasprintf("%s%ssocket", kind.text, *kind.text ? " " : "");
}

char *socket_name(struct socket_names *names, const struct target_socket *socket, bool *is_final)
{
	const char *known = map_get(&names->by_inode, socket->inode);
	if (known)
		return xstrdup(known);
	if (names->by_inode.count + names->networks.count >= MOST_NAMES)
		socket_names_deinit(names);
	bool can_be_kept = true;
	char *name = read_name(names, socket, &can_be_kept);
	if (can_be_kept && !starts_with(name, "udp")) /* which can be connected again */
		map_put(&names->by_inode, socket->inode, xstrdup(name));
	*is_final &= can_be_kept;
	return name;
}
