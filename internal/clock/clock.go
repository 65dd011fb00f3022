// Package clock is where the engine and the simulator read the time. It is the
// real clock, except that a rehearsal can run it many times faster.
package clock

import (
	"context"
	"time"
)

// Clock tells the time. The zero Clock is the real one.
type Clock struct {
	origin time.Time
	speed  time.Duration
}

// Fast returns a clock that starts now and runs speed times faster than the real one.
func Fast(speed int) Clock { return Clock{origin: time.Now(), speed: time.Duration(speed)} }

// Now returns the clock's time.
func (c Clock) Now() time.Time {
	if c.speed == 0 {
		return time.Now()
	}
	return c.origin.Add(time.Since(c.origin) * c.speed)
}

// Real returns the real time that passes while the clock advances by d, for setting timers.
func (c Clock) Real(d time.Duration) time.Duration {
	if c.speed == 0 {
		return d
	}
	return (d + c.speed - 1) / c.speed
}

// Sleep waits for d and reports whether it did so before ctx ended.
func (c Clock) Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(c.Real(d))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

type key struct{}

// Into returns a context that carries c. The simulator keeps the time of the requests that it serves.
func Into(ctx context.Context, c Clock) context.Context { return context.WithValue(ctx, key{}, c) }

// From returns the clock that ctx carries, or the real one.
func From(ctx context.Context) Clock {
	c, _ := ctx.Value(key{}).(Clock)
	return c
}
