package gateway

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire"
)

// maxZstdWindow bounds the memory of a zstd decoder. No sender over HTTP may need more (RFC 9659).
const maxZstdWindow = 8 << 20

// decoder undoes one content encoding.
type decoder func(compressed io.Reader) (io.ReadCloser, error)

var decoders = map[string]decoder{"gzip": openGzip, "x-gzip": openGzip, "zstd": openZstd}

func openGzip(compressed io.Reader) (io.ReadCloser, error) { return gzip.NewReader(compressed) }

func openZstd(compressed io.Reader) (io.ReadCloser, error) {
	// With a concurrency of one, the decoder starts no goroutine.
	d, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

// decompress makes a compressed model call a plain one, whose body the engine then reads within max_body
// and max_buffered as it does any other. A request that is passed through stays as it is. If the encoding
// is unknown, decompress writes the answer and returns false.
func (s *settings) decompress(w http.ResponseWriter, out *http.Request) (ok bool) {
	encoding := strings.ToLower(strings.Join(out.Header["Content-Encoding"], ", "))
	if encoding == "" || !wire.Identify(out).IsModelCall() {
		return true
	}
	delete(out.Header, "Content-Encoding")
	if encoding == "identity" {
		return true
	}
	open, known := decoders[encoding]
	if !known {
		w.Header().Set("Accept-Encoding", "gzip, zstd")
		refuse(w, out, http.StatusUnsupportedMediaType, errcode.Invalid,
			fmt.Sprintf("the request's Content-Encoding is %.40q, and only gzip or zstd can be read", encoding))
		return false
	}

	// The compressed bytes have a limit too, because any number of them can decode to nothing.
	compressed := http.MaxBytesReader(nil, out.Body, s.maxBody)
	out.Body = &decodedBody{compressed: compressed, encoding: encoding, open: open}
	out.ContentLength = -1
	delete(out.Header, "Content-Length")
	return true
}

// decodedBody is a request's body, decompressed as it is read. The decoder is opened by the first read,
// so that the engine reports a corrupt beginning as it does a corrupt end.
type decodedBody struct {
	compressed io.ReadCloser
	encoding   string
	open       decoder
	plain      io.ReadCloser // nil before the first read, and once closed
}

func (b *decodedBody) Read(p []byte) (int, error) {
	if b.plain == nil {
		plain, err := b.open(b.compressed)
		if err != nil {
			return 0, b.explain(err)
		}
		b.plain = plain
	}
	n, err := b.plain.Read(p)
	return n, b.explain(err)
}

// explain turns a decoder's error into the one that the caller should be told of.
func (b *decodedBody) explain(err error) error {
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return err
	case tooLong:
		return buffer.ErrTooLong
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("its zstd window is over the limit of %d bytes", maxZstdWindow)
	}
	return fmt.Errorf("it does not decode as %s: %w", b.encoding, err)
}

// Close lets go of the decoder, whose window would otherwise be held for as long as the call lasts.
func (b *decodedBody) Close() error {
	if b.plain != nil {
		b.plain.Close()
		b.plain = nil
	}
	return b.compressed.Close()
}
