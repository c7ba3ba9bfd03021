/*
 * The shim's end of the channel. A sender waits for sprof only while sprof makes progress. After a
 * timeout it continues, and counts the messages that it drops. All of these preserve errno.
 */
#pragma once

#include "heap/channel.h"

#define NOT_SENT UINT64_MAX

/* The mean gap between samples, or 0 without a channel. Connects if that has not been tried. */
uint64_t sender_interval(void);
/* True only while the C library has not yet set up the environment. */
bool sender_may_connect(void);
void sender_after_fork(void);

/* Adds the time, the process and, to a sample, a thread copy. Returns a ticket or NOT_SENT. */
uint64_t sender_send(struct message *message);
/* All later messages will have this ticket or a higher one. */
uint64_t sender_next_ticket(void);
void sender_count_drop(void);

/* These wait until sprof has dealt with one message, or with all samples of this process. */
void sender_await(uint64_t ticket);
void sender_flush(void);
