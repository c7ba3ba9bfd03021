/*
 * A service that is slow in load, has spikes in rebuild_index and leaks in remember.
 * usage: troubled [REQUESTS]; without that it runs until it is ended.
 */
#include "work.h"

enum { REQUESTS_A_SPIKE = 100, SESSION_BYTES = 64 << 10 };

SPINNER(rebuild_index)

FRAME static void load(int request)
{
	spin_on(CLOCK_THREAD_CPUTIME_ID, 0.001);
	if (request % REQUESTS_A_SPIKE == REQUESTS_A_SPIKE / 2)
		rebuild_index(0.04);
	KEEP_FRAME();
}

FRAME static void remember(void)
{
	char *session = malloc(SESSION_BYTES);
	memset(session, 1, SESSION_BYTES);
	KEEP(session);
}

FRAME static void await_request(void)
{
	usleep(1000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	announce("ready");
	for (int request = 0; argc < 2 || request < atoi(argv[1]); request++) {
		await_request();
		load(request);
		remember();
	}
	return 0;
}
