package schedule

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/weirtest"
)

// ideal works out how a client would fare that knows the quota and the size of every call, is never
// refused, and loses no time on the network. Like Weir it serves in order of arrival, gives up on a
// call after maxWait, and lets no 60 seconds hold more than the limit on requests.
func ideal(q weirtest.Quota, arrivals []drill.Arrival) (r result) {
	var starts, ends, waits []time.Duration
	var last time.Duration
	requests, tokens := newBucket(q.RPM, q.Burst), newBucket(q.TPM, 0)
	for _, a := range arrivals {
		size := a.Input + a.Output
		at := max(a.At, last, requests.ready(1), tokens.ready(size))
		if q.RPM > 0 && len(starts) >= q.RPM {
			at = max(at, starts[len(starts)-q.RPM]+time.Minute)
		}
		if q.Concurrency > 0 && len(ends) >= q.Concurrency {
			at = max(at, ends[len(ends)-q.Concurrency])
		}
		if at-a.At > maxWait {
			continue
		}
		requests.take(at, 1)
		tokens.take(at, size)
		end := at + duration(a.Output)
		i, _ := slices.BinarySearch(ends, end)
		last, starts, ends, waits = at, append(starts, at), slices.Insert(ends, i, end), append(waits, at-a.At)
	}
	return newResult(len(arrivals), waits, last, 0)
}

// bucket is a token bucket, kept as the time at which it will be full.
type bucket struct {
	each, depth float64 // nanoseconds to refill one, and all
	full        float64
}

func newBucket(perMinute, size int) *bucket {
	if perMinute == 0 {
		return &bucket{}
	}
	if size == 0 {
		size = perMinute
	}
	each := float64(time.Minute) / float64(perMinute)
	return &bucket{each: each, depth: each * float64(size)}
}

func (b *bucket) ready(n int) time.Duration {
	return time.Duration(b.full + float64(n)*b.each - b.depth)
}

func (b *bucket) take(at time.Duration, n int) { b.full = max(b.full, float64(at)) + float64(n)*b.each }
