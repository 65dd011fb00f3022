package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/weir/weir/internal/buffer"
)

// This file tunes the garbage collector. A user who sets GOGC or GOMEMLIMIT has the last word on each.

const (
	// minHeapGoal is about how far a gateway's heap may grow before any collection. A gateway keeps
	// only a few megabytes, and left to itself would spend a third of its time collecting what
	// requests leave behind.
	minHeapGoal = 32 << 20

	// runtimeMinHeapGoal is the runtime's own floor. The runtime multiplies it by the GC percentage
	// too, so a live heap that is smaller must count as this large.
	runtimeMinHeapGoal = 4 << 20

	// batchGCPercent trades time for memory in a batch job. The index of a large job is most of the
	// heap and has no pointers to scan, so frequent collections cost little.
	batchGCPercent = 40
)

func userTunesGC() bool { return os.Getenv("GOGC") != "" }

// keepUnderMemoryLimit has the collector work harder as the process nears its cgroup's limit, unless the user
// has set a limit. It leaves a tenth for what the runtime does not count.
func keepUnderMemoryLimit() {
	if limit := buffer.MemoryLimit(); os.Getenv("GOMEMLIMIT") == "" && limit < math.MaxInt64 {
		debug.SetMemoryLimit(limit - limit/10)
	}
}

// collectMoreOften keeps a batch job's heap close to the size of what is live.
func collectMoreOften() {
	if !userTunesGC() {
		debug.SetGCPercent(batchGCPercent)
	}
}

// collectLessOften keeps the collector's goal near minHeapGoal, or at its usual one if that is larger.
func collectLessOften() {
	if !userTunesGC() {
		retune(0)
	}
}

// retune sets the GC percentage for the heap that is live now, and arranges to run again after the
// next collection. It is given the percentage that it set last time, or zero.
func retune(current int) {
	percent := gcPercent(liveHeap())
	if percent != current {
		debug.SetGCPercent(percent)
	}
	// Nothing refers to this object, so the next collection frees it and runs the cleanup. It holds a
	// pointer because the runtime packs tiny objects that have none together, and may never free them.
	runtime.AddCleanup(new(*int), retune, percent)
}

// gcPercent returns the percentage, in whole hundreds, that lets so many live bytes grow to minHeapGoal.
// It is never under the default of 100.
func gcPercent(live uint64) int {
	multiple := int(minHeapGoal / max(live, runtimeMinHeapGoal))
	return 100 * max(1, multiple-1)
}

func liveHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
