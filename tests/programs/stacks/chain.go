// Spends its time under known callers, and has the collector work.
package main

var sink uint64
var kept [1 << 12][]*int

//go:noinline
func leaf(seed uint64) uint64 {
	for i := 0; i < 200; i++ {
		seed = seed*31 + seed>>7
	}
	return seed
}

//go:noinline
func middle() {
	for i := 0; i < 1000; i++ {
		sink += leaf(sink)
	}
}

//go:noinline
func outer() {
	for i := 0; i < 1000; i++ {
		middle()
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 300000; i++ {
		kept[i%len(kept)] = make([]*int, 100)
	}
}

func main() {
	outer()
	allocate()
}
