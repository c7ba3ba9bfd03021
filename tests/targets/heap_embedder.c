/* Ends an interpreter that holds a large object, and runs on until its input has a line. */
#include <Python.h>

#include "allocating.h"

int main(void)
{
	Py_Initialize();
	REQUIRE(PyRun_SimpleString(
			"small = [str(i) for i in range(99999)]; big = bytes(1 << 24)") == 0);
	Py_Finalize();
	meet("ready");
	return 0;
}
