/* What a target's file descriptors stand for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum descriptor_kind {
	DESCRIPTOR_OTHER,   /* or closed */
	DESCRIPTOR_FILE,    /* a regular file or a disk */
	DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/urandom and their kin */
	DESCRIPTOR_EVENTS,  /* one with no file type, such as an epoll instance or an io_uring */
	DESCRIPTOR_PIPE,
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_TERMINAL,
	DESCRIPTOR_DEVICE, /* any other character device */
};

enum descriptor_kind descriptor_kind(pid_t tid, uint64_t fd);
bool descriptor_is_blocking(pid_t tid, uint64_t fd);

struct protocol_name {
	char text[32]; /* such as "TCPv6" or "UNIX-STREAM"; "" for what is no socket */
};

struct protocol_name descriptor_protocol(pid_t tid, uint64_t fd);
bool descriptor_is_stream_socket(pid_t tid, uint64_t fd);
/* Whether a file is read to its end: at the offset stored at that address, or else at its own. */
bool descriptor_is_at_end(pid_t tid, uint64_t fd, uint64_t offset_address);
/* How many completions an io_uring holds; -1 before Linux 5.16, which does not tell. */
int64_t descriptor_ring_completions(pid_t tid, uint64_t fd);
