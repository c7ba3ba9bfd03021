// New goroutines grow their stacks again and again.
package main

//go:noinline
func descend(depth int) int {
	var locals [100]int
	locals[depth%100] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + locals[7]
}

func main() {
	done := make(chan int)
	for {
		go func() { done <- descend(200) }()
		<-done
	}
}
