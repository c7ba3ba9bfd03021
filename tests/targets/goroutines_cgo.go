// Adds goroutines that wait in C, and in Go that C has called, to goroutines.go.
package main

/*
#include <pthread.h>
#include <unistd.h>

void calledFromC(void);

static void wait_in_c(void) { for (;;) pause(); }
static void *call_go(void *unused) { calledFromC(); return unused; }
static void call_go_in_thread(void) { pthread_t thread; pthread_create(&thread, 0, call_go, 0); }
*/
import "C"

//export calledFromC
func calledFromC() { receive() }

func init() {
	extras = append(extras, func() { C.wait_in_c() }, func() { C.call_go(nil) },
		func() { C.call_go_in_thread() })
}
