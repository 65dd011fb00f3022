package dashboard

import (
	"math"
	"time"
)

const (
	// Each bucket ends bucketGrowth times as late as the one before. A percentile is the middle of its
	// bucket, and so is within 1% of the true one, from shortestLatency up to about five hours.
	bucketGrowth    = 1.02
	shortestLatency = 100 * time.Microsecond
	numBuckets      = 960
)

// histogram counts latencies.
type histogram [numBuckets]uint32

// bucket is one of a histogram's that is not empty. A list of them is how a histogram is kept.
type bucket struct{ index, count uint32 }

func (h *histogram) add(latency time.Duration) {
	ratio := float64(max(latency, shortestLatency)) / float64(shortestLatency)
	index := int(math.Log(ratio) / math.Log(bucketGrowth))
	h[min(index, numBuckets-1)]++
}

func (h *histogram) merge(buckets []bucket) {
	for _, b := range buckets {
		h[b.index] += b.count
	}
}

func (h *histogram) buckets() (buckets []bucket) {
	for i, count := range h {
		if count > 0 {
			buckets = append(buckets, bucket{index: uint32(i), count: count})
		}
	}
	return buckets
}

func (h *histogram) count() (n int) {
	for _, count := range h {
		n += int(count)
	}
	return n
}

// percentile returns, in seconds, the least latency that p percent of those counted do not exceed. The
// histogram must not be empty.
func (h *histogram) percentile(p int) float64 {
	rank := (h.count()*p + 99) / 100
	index := 0
	for seen := int(h[0]); seen < rank; seen += int(h[index]) {
		index++
	}
	return shortestLatency.Seconds() * math.Pow(bucketGrowth, float64(index)+0.5)
}
