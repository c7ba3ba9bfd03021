// Comes to rest in a few goroutines. SIGABRT then ends it with a core file, and runs no handler.
package main

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

//go:noinline
func receive(started *sync.WaitGroup, never chan int) {
	started.Done()
	<-never
}

//go:noinline
func readInput() {
	os.Stdin.Read(make([]byte, 1))
}

func main() {
	var byDefault [4]uint64
	syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGABRT),
		uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0)
	var started sync.WaitGroup
	for i := 0; i < 3; i++ {
		started.Add(1)
		go receive(&started, make(chan int))
	}
	started.Wait()
	fmt.Println("ready")
	readInput()
}
