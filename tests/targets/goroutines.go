// Goroutines in known states. Usage: goroutines SCENE [COUNT]
// Unless it ends by itself, a scene prints "ready" once it is set, and ends when its input does.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	never  = make(chan int)
	input  = bufio.NewReader(os.Stdin)
	extras []func() // from other files
	sink   int
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func inlined() { <-never }

//go:noinline
func receive() { inlined() }

//go:noinline
func descend(depth int, bottom func()) {
	var room [20]int
	if depth == 0 {
		bottom()
	} else {
		descend(depth-1, bottom)
	}
	sink += room[depth%len(room)]
}

type waiter interface{ wait() }

// Through an interface, its method is called by a wrapper.
type pair struct{ a, b int }

//go:noinline
func (pair) wait() { <-never }

// The compiler inlines the wrapper of a method value into its caller.
func callMethodValue() {
	method := pair{}.wait
	method()
}

//go:noinline
func generic[T any](channel chan T) { <-channel }

//go:noinline
func fault(pointer *int) {
	defer receive()
	sink = *pointer
}

func blockInSyscall() {
	var pipe [2]int
	check(syscall.Pipe(pipe[:]))
	for {
		syscall.Read(pipe[0], make([]byte, 1))
	}
}

func waitForPoller() {
	reader, writer, err := os.Pipe()
	check(err)
	reader.Read(make([]byte, 1))
	writer.Close()
}

func waitOnCond() {
	cond := sync.NewCond(&sync.Mutex{})
	cond.L.Lock()
	cond.Wait()
}

var someWaiter waiter = pair{}

// For each line of input, it prints what runtime.Stack says, and then a dot.
func rest(int) {
	var mutex sync.Mutex
	var group sync.WaitGroup
	mutex.Lock()
	group.Add(1)
	for i := 0; i < 20; i++ {
		go func() {}()
	}
	go receive()
	go func() { make(chan int) <- 1 }()
	go func() { select {} }()
	go func() {
		select {
		case <-never:
		case <-time.After(time.Hour):
		}
	}()
	go time.Sleep(time.Hour)
	go mutex.Lock()
	go group.Wait()
	go waitOnCond()
	go waitForPoller()
	go blockInSyscall()
	go someWaiter.wait()
	go callMethodValue()
	go generic(make(chan string))
	go fault(nil)
	go func() { defer receive(); runtime.Goexit() }()
	go func() { runtime.LockOSThread(); receive() }()
	go descend(30, receive)
	time.AfterFunc(0, receive)
	runtime.SetFinalizer(new([64]int), func(*[64]int) { receive() })
	for _, extra := range extras {
		go extra()
	}
	runtime.GC()
	fmt.Println("ready")
	text := make([]byte, 1<<20)
	for {
		if _, err := input.ReadString('\n'); err != nil {
			os.Exit(0)
		}
		fmt.Printf("%s.\n", text[:runtime.Stack(text, true)])
	}
}

func deep(depth int) {
	reached := make(chan int)
	go descend(depth, func() { close(reached); receive() })
	<-reached
}

func idle(count int) {
	var started sync.WaitGroup
	started.Add(count)
	for i := 0; i < count; i++ {
		go func() { started.Done(); receive() }()
	}
	started.Wait()
}

var spinners int32

//go:noinline
func spinLeaf() {
	for i := 0; ; i++ {
		sink += i
	}
}

//go:noinline
func spinCaller() {
	atomic.AddInt32(&spinners, 1)
	spinLeaf()
}

//go:noinline
func spinEntry(int) { spinCaller() }

// With one processor, all but one of them are preempted.
func spin(count int) {
	runtime.GOMAXPROCS(1)
	for i := 0; i < count; i++ {
		go spinEntry(i)
	}
	for atomic.LoadInt32(&spinners) < int32(count) {
		runtime.Gosched()
	}
}

func pause(depth int) {
	if depth%2 == 0 {
		runtime.Gosched()
	} else {
		time.Sleep(time.Microsecond)
	}
}

// The frames of the two chains have one size, so a walk could pass from one into the other.
//
//go:noinline
func leftChain(depth int, done chan int) {
	var room [40]int
	if depth%16 < 2 {
		pause(depth)
	}
	if depth > 0 {
		leftChain(depth-1, nil)
	}
	if done != nil {
		done <- room[depth%len(room)]
	}
}

//go:noinline
func rightChain(depth int, done chan int) {
	var room [40]int
	if depth%16 < 2 {
		pause(depth)
	}
	if depth > 0 {
		rightChain(depth-1, nil)
	}
	if done != nil {
		done <- room[depth%len(room)]
	}
}

func leftParent(done chan int) {
	for depth := 0; ; depth += 7 {
		go leftChain(depth%100, done)
		<-done
	}
}

func rightParent(done chan int) {
	for depth := 0; ; depth += 7 {
		go rightChain(depth%100, done)
		<-done
	}
}

// One goroutine that comes to the same place by either chain.
func alternate() {
	for {
		leftChain(15, nil)
		rightChain(15, nil)
	}
}

// The same in a system call, which leaves no trace in the goroutine's record.
//
//go:noinline
func leftCall(depth int) {
	if depth > 0 {
		leftCall(depth - 1)
	} else {
		syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

//go:noinline
func rightCall(depth int) {
	if depth > 0 {
		rightCall(depth - 1)
	} else {
		syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

func alternateCalls() {
	for {
		for i := 0; i < 20; i++ {
			leftCall(100)
			rightCall(100)
		}
		runtime.Gosched()
	}
}

func churn(count int) {
	for i := 0; i < count; i++ {
		go leftParent(make(chan int))
		go rightParent(make(chan int))
		go alternate()
		go alternateCalls()
	}
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			runtime.GC() // which shrinks stacks
		}
	}()
}

//go:noinline
func query() { time.Sleep(300 * time.Millisecond) }

// After a line of input, it serves five requests, and prints how long their queries took.
func requests(idlers int) {
	idle(idlers)
	fmt.Println("ready")
	input.ReadString('\n')
	var waited time.Duration
	for i := 0; i < 5; i++ {
		done := make(chan int)
		go func() {
			start := time.Now()
			query()
			waited += time.Since(start)
			close(done)
		}()
		<-done
		time.Sleep(50 * time.Millisecond)
	}
	fmt.Printf("waited=%f\n", waited.Seconds())
	os.Exit(0)
}

var first, second sync.Mutex
var table sync.RWMutex

// So many goroutines wait for one mutex, and one for another. Two wait for an RWMutex.
func mutexes(count int) {
	first.Lock()
	second.Lock()
	table.RLock()
	for i := 0; i < count; i++ {
		go first.Lock()
	}
	go second.Lock()
	go table.Lock()
	for table.TryRLock() {
		table.RUnlock()
		runtime.Gosched()
	}
	go table.RLock()
}

// For a second, it leaks so many goroutines each millisecond.
func leak(count int) {
	go func() {
		for range time.Tick(time.Millisecond) {
			idle(count)
		}
	}()
	time.Sleep(time.Second)
	os.Exit(0)
}

// Among idle goroutines, it prints the share of 3 s that gaps took from a loop on the clock.
func stall(idlers int) {
	idle(idlers)
	var lost, previous time.Duration
	for start := time.Now(); previous < 3*time.Second; {
		now := time.Since(start)
		if now-previous > 2*time.Microsecond {
			lost += now - previous
		}
		previous = now
	}
	fmt.Fprintf(os.Stderr, "lost_percent=%f\n", 100*lost.Seconds()/previous.Seconds())
	os.Exit(0)
}

// Its frame keeps those of the clock out of the reach of later calls.
//
//go:noinline
func readClock(index int) int {
	var room [40]int
	for i := 0; i < 200; i++ {
		room[i%len(room)] = time.Now().Nanosecond()
	}
	return room[index]
}

//go:noinline
func countUp(sum int) int {
	for i := 0; i < 50000; i++ {
		sum = sum*3 + i
	}
	return sum
}

//go:noinline
func withClock(index int) int { return readClock(index) + 1 }

//go:noinline
func withoutClock(index int) int { return countUp(index) + 1 }

// Go reads the clock on its system stack, whose frames outlast the call.
func clock(index int) {
	go func() {
		for {
			withClock(index)
			withoutClock(index)
		}
	}()
}

func main() {
	count := 0
	if len(os.Args) > 2 {
		count, _ = strconv.Atoi(os.Args[2])
	}
	map[string]func(int){"rest": rest, "deep": deep, "idle": idle, "spin": spin, "churn": churn,
		"requests": requests, "leak": leak, "mutexes": mutexes, "stall": stall,
		"clock": clock}[os.Args[1]](count)
	fmt.Println("ready")
	io.Copy(io.Discard, input)
}
