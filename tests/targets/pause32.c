/* A 32-bit x86 program that needs no 32-bit C library. */
void _start(void);

void _start(void)
{
	enum { PAUSE = 29 };
	for (int result;;)
		__asm__ volatile("int $0x80" : "=a"(result) : "0"(PAUSE));
}
