package outbound

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire/headers"
)

const (
	// neverStalls is how many bytes fit in a socket's buffer, so that writing them needs no timeout.
	neverStalls = 64 << 10
	// smallBody is the size of net/http's write buffer. A body that may fit there is joined and sent as a
	// bytes.Reader, the kind that net/http puts in one packet with the headers.
	smallBody = 4 << 10
)

// body is the body of an exchange's request, in pieces that share memory with the caller's.
type body struct {
	pieces   [][]byte // just one, if the body is small
	size     int
	first    bytes.Reader // over a small body, the first time that it is sent
	replayed bool
}

// SetBody makes the pieces, joined, the body of out.
func (x *Exchange) SetBody(out *http.Request, pieces [][]byte) {
	b := &x.body
	b.pieces = pieces
	for _, piece := range pieces {
		b.size += len(piece)
	}
	if b.size <= smallBody && len(pieces) > 1 {
		b.pieces = [][]byte{bytes.Join(pieces, nil)}
	}

	out.Body = x.openBody(&b.first)
	out.ContentLength = int64(b.size)
	out.TransferEncoding = nil
	// With GetBody, net/http replays what a GOAWAY or a stale connection refused unread.
	out.GetBody = func() (io.ReadCloser, error) {
		b.replayed = true
		return x.openBody(new(bytes.Reader)), nil
	}
}

// Body returns the pieces that SetBody was given, or nil.
func (x *Exchange) Body() [][]byte { return x.body.pieces }

func (x *Exchange) openBody(small *bytes.Reader) io.ReadCloser {
	if x.body.size > smallBody {
		return &upload{exchange: x, rest: slices.Clone(x.body.pieces)}
	}
	small.Reset(x.body.pieces[0])
	return io.NopCloser(small)
}

// ForgetBody lets go of the body, which net/http would keep for as long as a stream lasts.
func (x *Exchange) ForgetBody() {
	x.body.pieces = nil
	if x.DoneWithBody() {
		x.body.first.Reset(nil)
	}
}

// DoneWithBody reports, once the reply has come, whether net/http is sure to read no more of the body. A
// provider may answer before it has all of it, and a replay may have overtaken the first sending.
func (x *Exchange) DoneWithBody() bool { return x.Written() && !x.body.replayed }

// upload is a large body. Each read of it is progress, and restarts the write timeout.
type upload struct {
	exchange *Exchange
	rest     net.Buffers
}

func (u *upload) Read(p []byte) (int, error) {
	x := u.exchange
	n, err := u.rest.Read(p)
	if n > 0 {
		x.Start(watchdog.Write, x.clock.Now(), x.timeouts.Write)
	}
	if len(u.rest) == 0 {
		x.Clear(watchdog.Write)
	}
	return n, err
}

func (u *upload) Close() error {
	u.exchange.Clear(watchdog.Write)
	return nil
}

// Decoded returns the body of a reply, undoing a gzip that net/http did not ask for.
func Decoded(resp *http.Response) (io.Reader, error) {
	if headers.First(resp.Header, "Content-Encoding") != "gzip" {
		return resp.Body, nil
	}
	resp.Header.Del("Content-Encoding")
	resp.ContentLength = -1
	resp.Uncompressed = true
	return gzip.NewReader(resp.Body)
}

// EndWith returns the body of a reply such that closing it ends the exchange.
func (x *Exchange) EndWith(reply io.ReadCloser) io.ReadCloser {
	return &finalBody{ReadCloser: reply, exchange: x}
}

type finalBody struct {
	io.ReadCloser
	exchange *Exchange
}

func (b *finalBody) Close() error {
	defer b.exchange.Stop()
	return b.ReadCloser.Close()
}

// Unreadable returns a body whose reading fails with err.
func Unreadable(err error) io.ReadCloser {
	r, w := io.Pipe()
	w.CloseWithError(err)
	return r
}
