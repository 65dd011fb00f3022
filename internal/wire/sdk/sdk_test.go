package sdk

import (
	"net/http"
	"testing"
	"time"
)

const ms, sec = time.Millisecond, time.Second

// header takes names and values in turn.
func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func TestAnnouncedTimeout(t *testing.T) {
	for _, tt := range []struct {
		h    http.Header
		want time.Duration
	}{
		{nil, 0},
		{header("X-Stainless-Timeout", "600"), 600 * sec},
		{header("x-stainless-read-timeout", "2.5", "X-Stainless-Timeout", "600"), 2500 * ms},
		{header("X-Stainless-Timeout", "1"), 0},
		{header("x-server-timeout", "30"), 30 * sec},
		{header("x-stainless-read-timeout", "None", "X-Stainless-Timeout", "-1", "x-server-timeout", "1e30"), 0},
	} {
		if got := AnnouncedTimeout(tt.h); got != tt.want {
			t.Errorf("%v: got %v, want %v", tt.h, got, tt.want)
		}
	}
}
