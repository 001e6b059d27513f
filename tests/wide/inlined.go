// Busy in inner, which is inlined into part: a name that in C would be a compiler's suffix.
package main

var sink int

func inner(x int) int {
	for i := 0; i < 1000000; i++ { x = x*31 + i } // The line of inner.
	return x
}

//go:noinline
func part(x int) int { return inner(x) + 1 } // The line of part.

func main() {
	println("ready")
	for {
		sink = part(sink)
	}
}
