/* Programs to watch in sprof top. Each runs until it is ended. */
#include "allocating.h"

#include <pthread.h>

SITE void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

SITE void often(void)
{
	for (int i = 0; i < 9; i++)
		spin();
}

SITE void seldom(void)
{
	spin();
}

SITE void *doze(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (;;)
		pause();
}

static void work(void)
{
	pthread_t thread;
	REQUIRE(pthread_create(&thread, NULL, doze, "眠る\033[2J\n") == 0);
	for (;;) {
		often();
		seldom();
	}
}

SITE void hoard(void)
{
	opaque(malloc(64 * MIB));
}

static void leak(void)
{
	hoard();
	doze("hoarder");
}

int main(int argc, char **argv)
{
	static const struct scenario scenes[] = {{"work", work}, {"leak", leak}, {0}};
	play(scenes, argc > 1 ? argv[1] : NULL);
	return 0;
}
