/* Names a target's socket by its peer, without a port that differs for each connection. */
#pragma once

#include "base/map.h"

#include <stdbool.h>
#include <sys/types.h>

/* All zeros at first, but for its last member. */
struct socket_names {
	struct map by_inode;	/* the names that are final */
	struct map networks;	/* by namespace and protocol */
	int64_t table_due_nsec; /* no table of sockets is read before then */
	bool never_pauses;
};

/* A descriptor that is a socket. */
struct target_socket {
	pid_t pid;
	pid_t tid;
	int fd;
	uint64_t inode;
	bool may_be_borrowed; /* see socket_may_be_borrowed_from */
};

void socket_names_deinit(struct socket_names *names);

/*
 * A socket is asked quickest through a copy of its descriptor. But the kernel then gives it the
 * traffic class of the caller's cgroup (__receive_sock), so that has to be the process's too.
 */
bool socket_may_be_borrowed_from(pid_t pid);

/* A new string, such as "tcp 10.0.0.7:5432". Clears `is_final` if a later call may know more. */
char *socket_name(struct socket_names *names, const struct target_socket *socket, bool *is_final);
