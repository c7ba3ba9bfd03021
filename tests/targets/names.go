// Spins for ever in a method that is inlined into a function.
package main

type till struct{ count int }

func (t *till) ring() {
	for i := 0; i < 100000; i++ {
		t.count += i // in ring
	}
}

//go:noinline
func open(t *till) {
	t.ring() // in open
}

func main() {
	t := &till{}
	for {
		open(t) // in main
	}
}
