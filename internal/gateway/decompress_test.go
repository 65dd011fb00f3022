package gateway

import (
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	w.Close()
	return packed.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

func TestCompressedRequests(t *testing.T) {
	// This is the beginning of a frame with a window of 16 MiB.
	const wideWindow = "\x28\xb5\x2f\xfd\x00\x70\x01\x00\x00"
	long := plain + strings.Repeat(" ", 100_000)
	for _, tt := range []struct {
		name, encoding, body string
		status               int
		says                 string
	}{
		{"gzip", "GZIP", gzipped(plain), 200, "chat.completion"},
		{"zstd", "zstd", zstded(streamed), 200, "[DONE]"},
		{"identity", "Identity", plain, 200, "chat.completion"},
		{"long gzip", "gzip", gzipped(long), 413, "max_body"},
		{"long zstd", "zstd", zstded(long), 413, "max_body"},
		{"much that decodes to nothing", "gzip", strings.Repeat(gzipped(""), 200), 413, "max_body"},
		{"not gzip", "gzip", plain, 400, "does not decode as gzip"},
		{"not zstd", "zstd", plain, 400, "does not decode as zstd"},
		{"cut gzip", "gzip", gzipped(plain)[:40], 400, "does not decode as gzip"},
		{"cut zstd", "zstd", zstded(plain)[:40], 400, "does not decode as zstd"},
		{"wide window", "zstd", wideWindow, 400, "window is over the limit"},
		{"unknown", "br", plain, 415, "only gzip or zstd"},
		{"twice", "gzip, gzip", gzipped(gzipped(plain)), 415, "only gzip or zstd"},
	} {
		virtual(t, tt.name, func(t *testing.T) {
			var sent http.Header
			r := newRig(t, models+"max_body: 2000", recording(&sent))
			r.want(tt.status, tt.says, chatPath, tt.body, "Content-Encoding", tt.encoding)
			if got := sent.Get("Content-Encoding"); got != "" {
				t.Errorf("the provider was told of %s", got)
			}
		})
	}
}
