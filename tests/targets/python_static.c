/* CPython linked in statically. Its argument is the program to run. */
#if __has_include(<Python.h>)
#include <Python.h>

int main(int argc, char **argv)
{
	Py_Initialize();
	return argc != 2 || PyRun_SimpleString(argv[1]) != 0;
}
#endif
