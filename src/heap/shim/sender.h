/*
 * The shim's end of the channel. A sender waits for sprof only while sprof makes progress. After a
 * timeout it continues, and counts the messages that it drops. All of these preserve errno.
 */
#pragma once

#include "heap/channel.h"
#include "heap/shim/shim.h"

#define NOT_SENT UINT64_MAX

/* NULL until the first sender_join. A later channel takes the same address. */
extern INTERNAL struct channel *sender_channel;

/* Each build has these two. The first joins a channel if it is time to, and is cheap if not. */
void connection_check(void);
/* Without a recording: how much a thread may allocate before it checks again. */
uint64_t connection_idle_bytes(void);

/* Also after a fork. */
void sender_join(struct channel *channel);
/* The mean gap between samples, or 0 without a recording. */
uint64_t sender_interval(void);
/* False also in a child that sprof does not follow. */
bool sender_is_recorded(void);

/* Adds the time, the process and, to a sample, a thread copy. Returns a ticket or NOT_SENT. */
uint64_t sender_send(struct message *message);
/* All later messages will have this ticket or a higher one. */
uint64_t sender_next_ticket(void);
void sender_count_drop(void);

/* These wait until sprof has dealt with one message, or with all samples of this process. */
void sender_await(uint64_t ticket);
void sender_flush(void);
