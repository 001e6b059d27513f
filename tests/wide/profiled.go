// Writes Go's own CPU and heap profiles of itself: profiled CPU_FILE HEAP_FILE.
package main

import (
	"compress/flate"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"strconv"
	"time"
)

var kept [][]byte

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func work() {
	words := make([]string, 5000)
	for i := range words {
		words[i] = strconv.Itoa(i * 7919 % 5003)
	}
	sort.Strings(words)
	text, err := json.Marshal(words)
	must(err)
	must(json.Unmarshal(text, &words))
	writer, err := flate.NewWriter(io.Discard, 6)
	must(err)
	writer.Write(text)
	must(writer.Close())
	kept = append(kept, text)
}

func create(path string) *os.File {
	file, err := os.Create(path)
	must(err)
	return file
}

func main() {
	runtime.MemProfileRate = 16 << 10
	must(pprof.StartCPUProfile(create(os.Args[1])))
	for end := time.Now().Add(1500 * time.Millisecond); time.Now().Before(end); {
		work()
	}
	pprof.StopCPUProfile()
	runtime.GC()
	must(pprof.WriteHeapProfile(create(os.Args[2])))
	runtime.KeepAlive(kept)
}
