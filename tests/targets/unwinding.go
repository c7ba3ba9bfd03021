// Keeps the scheduler, the collector, growing stacks, the vDSO and system calls busy.
package main

import (
	"fmt"
	"time"
)

var kept [][]byte

// The loop makes it long enough to be sampled on a busy machine.
//
//go:noinline
func leaf(n int) int {
	for i := 0; i < 30; i++ {
		n = n*n + 1
	}
	return n
}

//go:noinline
func grow(depth int) int {
	if depth == 0 {
		return leaf(time.Now().Nanosecond())
	}
	return grow(depth-1) + leaf(depth)
}

func main() {
	fmt.Println("ready")
	for {
		done := make(chan int)
		go func() { done <- grow(200) }()
		kept = append(kept[:len(kept)%500], make([]byte, 1024+<-done&1023))
	}
}
