/* Has the symbols of a V8 that is yet to come. It prints "ready", and waits for a line. */
#include <stdio.h>

int v8dbg_TaggedSize = 8;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
	puts("ready");
	fflush(stdout);
	return getchar() == EOF;
}
