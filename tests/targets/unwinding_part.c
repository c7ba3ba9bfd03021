/* One function, NAME, with a frame of FRAME bytes: builds differ only in name and rule. */
#include <unistd.h>

#ifndef NAME
#define NAME first
#define FRAME 256
#endif

void NAME(long rounds);

__attribute__((noinline)) void NAME(long rounds)
{
	char frame[FRAME];
	for (long i = 0; i != rounds; i++)
		__asm__ volatile("" : : "r"(frame) : "memory");
}

/* As a program, it then becomes the one that its arguments name. */
int main(int count, char **arguments)
{
	NAME(200000000);
	return count > 1 ? execv(arguments[1], arguments + 1) : 0;
}
