/*
 * Embeds Python by dlopen. It loads each library, works for a while, then starts only the last.
 *
 * usage: python_embed LIBPYTHON...
 */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

__attribute__((noinline)) static void before_python(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
		;
}

int main(int argc, char **argv)
{
	void *library = NULL;
	for (int i = 1; i < argc; i++) {
		library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
		if (!library) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
	}
	before_python();
	void (*initialize)(void) = dlsym(library, "Py_Initialize");
	int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
	int (*finalize)(void) = dlsym(library, "Py_FinalizeEx");
	initialize();
	int failed = run("import time\ndef first_life(): time.sleep(0.3)\nfirst_life()");
	failed |= finalize();
	initialize();
	failed |= run("import time\ndef second_life(): time.sleep(0.3)\nsecond_life()");
	return failed != 0;
}
