/* The linker drops never_called(), whose rows in the line table then overlap the live code. */
static volatile long counter;

#define TIMES_8(x) x x x x x x x x

void never_called(void);
void never_called(void)
{
	TIMES_8(TIMES_8(TIMES_8(counter = 1; counter = 2; counter = 3; counter = 4; counter = 5;
				counter = 6;)))
}

int main(void)
{
	for (int i = 0; i < 1000; i++)
		counter++;
	return 0;
}
