/* Gets a channel whenever sprof asks for one through the handshake. */
#include "heap/shim/objects.h"
#include "heap/shim/sender.h"
#include "heap/shim/system.h"

#define PATIENCE_NSEC (200 * NSEC_PER_MSEC)

enum { IDLE_BYTES = 4096 };

static bool is_still_wanted(uint64_t attempt, int64_t start_nsec)
{
	return hooks.handshake.wanted == attempt && now_nsec() - start_nsec < PATIENCE_NSEC;
}

/* A thread may still be using the channel before, so the new one is mapped over it. */
static void offer_channel(uint64_t attempt)
{
	long fd = offer_open(CHANNEL_FILE_NAME), address = -1;
	if (fd < 0)
		return;
	hooks.handshake.offered_fd = fd + 1;
	int64_t start_nsec = now_nsec();
	while (!offer_is_filled(fd, sizeof(struct channel)) && is_still_wanted(attempt, start_nsec))
		nap();
	hooks.handshake.offered_fd = 0;
	if (offer_is_filled(fd, sizeof(struct channel)))
		address = map_memory((long)sender_channel, sizeof(struct channel),
				     PROT_READ | PROT_WRITE,
				     MAP_SHARED | (sender_channel ? MAP_FIXED : 0), fd);
	offer_close(fd);
	if (address < 0)
		return;
	objects_prepare();
	sender_join((struct channel *)address);
	hooks.handshake.key = sender_channel->key;
}

SLOW_PATH static void answer(uint64_t attempt)
{
	struct handshake *handshake = &hooks.handshake;
	uint64_t previous = handshake->ended;
	/* sprof is not watching a child that was forked in the meantime. */
	if (getpid() != hooks.process.pid) {
		handshake->begun = handshake->ended = attempt;
	} else if (previous != attempt &&
		   atomic_compare_exchange_strong(&handshake->begun, &previous, attempt)) {
		offer_channel(attempt);
		handshake->ended = attempt;
	} else {
		int64_t start_nsec = now_nsec();
		while (handshake->begun != handshake->ended && is_still_wanted(attempt, start_nsec))
			nap();
	}
}

void connection_check(void)
{
	uint64_t attempt = hooks.handshake.wanted;
	if (attempt && attempt != hooks.handshake.ended)
		answer(attempt);
}

uint64_t connection_idle_bytes(void)
{
	return IDLE_BYTES;
}
