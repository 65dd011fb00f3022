package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeap is how far the heap may grow before any collection. A gateway keeps only a few megabytes,
// and left to itself would spend a third of its time collecting what requests leave behind.
const leastHeap = 32 << 20

// collectLessOften keeps the collector's goal at leastHeap or its usual one, unless GOGC is set.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		retune(0)
	}
}

// retune runs again after each collection.
func retune(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const runtimesLeast = 4 << 20 // which it too multiplies by the percentage
	percent := 100 * max(1, int(leastHeap/max(live[0].Value.Uint64(), runtimesLeast))-1)
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), retune, percent)
}
