package weirredis

import (
	"slices"
	"sync"
	"time"
)

const (
	// roundTripsKept is about two seconds of heartbeats.
	roundTripsKept = 8
	// roundTripsAllowed leaves room for a script that Redis has forgotten, which takes two.
	roundTripsAllowed = 3
)

// roundTrips remembers how long the latest heartbeats took. It is safe for concurrent use.
type roundTrips struct {
	mu     sync.Mutex
	latest []time.Duration
}

func (r *roundTrips) add(took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.latest) == roundTripsKept {
		r.latest = slices.Delete(r.latest, 0, 1)
	}
	r.latest = append(r.latest, took)
}

// shortest is the distance to Redis, which a brief stall does not change. It is zero if unknown.
func (r *roundTrips) shortest() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.latest) == 0 {
		return 0
	}
	return slices.Min(r.latest)
}

// requestTimeout is how long a call waits for a script. It follows the distance to Redis.
func (l *link) requestTimeout() time.Duration {
	allowed := roundTripsAllowed * l.roundTrips.shortest()
	return min(max(allowed, l.timeouts.minRequest), l.timeouts.maxRequest)
}

// quickEnough reports whether a round trip leaves a quarter of the request timeout to spare. A slower
// Redis stays lost, because one of the next calls would only lose it again.
func (l *link) quickEnough(roundTrip time.Duration) bool {
	return roundTrip < l.requestTimeout()*3/4
}
