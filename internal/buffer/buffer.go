// Package buffer reads bodies into memory, within a limit on each and a limit on their sum.
package buffer

import (
	"bytes"
	"errors"
	"io"
)

var (
	// ErrTooLong means that a body is over its own limit.
	ErrTooLong = errors.New("too long")
	// ErrNoRoom means that the Budget has no room for more of a body.
	ErrNoRoom = errors.New("no room")
)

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
	return readInto(make([]byte, 0, size), r, announced, limit)
}

// readInto is ReadAll that begins with an empty buffer, and replaces it when it is full.
func readInto(buf []byte, r io.Reader, announced, limit int64) ([]byte, error) {
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		have := int64(len(buf))
		var size int64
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
