// Package buffer reads bodies into memory, within a limit on each and a limit on their sum.
package buffer

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
)

var (
	// ErrTooLong means that a body is over its own limit.
	ErrTooLong = errors.New("too long")
	// ErrNoRoom means that the bodies in memory are over the limit on their sum.
	ErrNoRoom = errors.New("no room")
)

// Total counts the bytes of all the bodies in memory. The zero Total is ready, and safe for
// concurrent use.
type Total struct{ bytes atomic.Int64 }

// Bytes returns the count.
func (t *Total) Bytes() int64 { return t.bytes.Load() }

// Count returns a reader of source that adds to t, and fails with ErrNoRoom once t is over limit.
func (t *Total) Count(source io.Reader, limit int64) Counted {
	return Counted{source: source, total: t, limit: limit}
}

// Counted is a body that counts towards a Total from when it is read until it is released. Only bytes
// that have come count, so a caller cannot take room by announcing a length.
type Counted struct {
	source io.Reader
	total  *Total
	limit  int64
	held   int64
}

func (c *Counted) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	if n == 0 {
		return 0, err
	}
	c.held += int64(n)
	if c.total.bytes.Add(int64(n)) > c.limit {
		return n, ErrNoRoom
	}
	return n, err
}

// Release gives the room back. It may be called again, and on the zero Counted.
func (c *Counted) Release() {
	if c.held > 0 {
		c.total.bytes.Add(-c.held)
		c.held = 0
	}
}

// An announced length is trusted only so far ahead of the bytes that have come: at first up to
// firstAllocation, and then by a factor of announcedGrowth.
const (
	firstAllocation = 1 << 20
	announcedGrowth = 8
)

// ReadAll reads r to its end, or fails with ErrTooLong past limit bytes. announced is the length that
// the sender gave, or not positive if it gave none. A true length spares the copies of a growing buffer.
func ReadAll(r io.Reader, announced, limit int64) ([]byte, error) {
	if announced > limit {
		return nil, ErrTooLong
	}
	// Every size has a spare byte, for the read that finds the end.
	size := int64(bytes.MinRead)
	if announced > 0 {
		size = min(announced+1, firstAllocation)
	}

	buf := make([]byte, 0, size)
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		have := int64(len(buf))
		switch {
		case have > limit:
			return nil, ErrTooLong
		case errors.Is(err, io.EOF):
			return buf, nil
		case err != nil:
			return buf, err
		case len(buf) < cap(buf):
			continue
		case have <= announced:
			size = min(announcedGrowth*have, announced+1)
		default:
			size = min(2*have, limit+1)
		}
		buf = append(make([]byte, 0, size), buf...)
	}
}
