package buffer

import (
	"bytes"
	"io"
)

// headOfLongBody is how much is read of a body that is announced to be over its limit.
const headOfLongBody = 64 << 10

// ReadHead is ReadAll for a body that may have to be sent on even if it does not fit. With ErrTooLong and
// ErrNoRoom it returns every byte that it has taken from r, which is at most one more than limit.
func ReadHead(r io.Reader, announced, limit int64) ([]byte, error) {
	if announced > limit {
		limit = min(limit, headOfLongBody)
	}
	var head bytes.Buffer
	n, err := head.ReadFrom(io.LimitReader(r, limit+1))
	if err == nil && n > limit {
		err = ErrTooLong
	}
	return head.Bytes(), err
}
