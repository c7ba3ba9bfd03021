/*
 * Goes back and forth between its own code and Python, thousands of times a second, and prints the
 * share of its own.
 *
 * usage: python_host LIBPYTHON
 */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A fixed amount: the interrupt that takes a sample would use up a short deadline. */
__attribute__((noinline)) static void host_work(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	if (!library)
		return 1;
	void (*initialize)(void) = dlsym(library, "Py_Initialize");
	int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
	void *(*module)(const char *) = dlsym(library, "PyImport_AddModule");
	void *(*attribute)(void *, const char *) = dlsym(library, "PyObject_GetAttrString");
	void *(*call)(void *) = dlsym(library, "PyObject_CallNoArgs");
	initialize();
	run("def script():\n    for _ in range(20000): pass");
	void *script = attribute(module("__main__"), "script");

	double own = 0, total = 0;
	while (total < 1.5) {
		double start = seconds();
		host_work();
		double middle = seconds();
		if (!call(script))
			return 1;
		double round = seconds() - start;
		if (round < 2e-3) { /* or else it lost its CPU */
			own += middle - start;
			total += round;
		}
	}
	fprintf(stderr, "own_share=%f\n", own / total);
}
