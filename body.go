package weir

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
)

var (
	errTooLong = errors.New("too long")
	errNoRoom  = errors.New("no room")
)

// buffered counts a request's body, as it is read, among all those that are in memory. Only bytes
// that have come count, so a caller cannot take room by announcing a length.
type buffered struct {
	source      io.Reader
	total       *atomic.Int64
	limit, mine int64
}

func (b *buffered) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if b.mine += int64(n); n > 0 && b.total.Add(int64(n)) > b.limit {
		return n, errNoRoom
	}
	return n, err
}

// release gives the room back. It may be called again, and on the zero value.
func (b *buffered) release() {
	if b.mine > 0 {
		b.total.Add(-b.mine)
		b.mine = 0
	}
}

// readAll reads up to limit bytes. length is what was announced, or not positive if nothing was.
func readAll(r io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, errTooLong
	}
	// An announced length is trusted only so far ahead of the bytes that have come. A spare byte finds the end.
	size := int64(bytes.MinRead)
	if length > 0 {
		size = min(length+1, 1<<20)
	}
	for buf := make([]byte, 0, size); ; {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch have := int64(len(buf)); {
		case have > limit:
			return nil, errTooLong
		case errors.Is(err, io.EOF):
			return buf, nil
		case err != nil:
			return buf, err
		case have == int64(cap(buf)) && have <= length:
			buf = append(make([]byte, 0, min(8*have, length+1)), buf...)
		case have == int64(cap(buf)):
			buf = append(make([]byte, 0, min(2*have, limit+1)), buf...)
		}
	}
}
