// Package sdk reads what the providers' official SDKs say of themselves in a request's headers.
package sdk

import (
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/headers"
)

// The headers in which SDKs announce a timeout, in seconds.
const (
	roundedTimeout = "X-Stainless-Timeout"      // The Go and Node SDKs round theirs down to a second.
	readTimeout    = "X-Stainless-Read-Timeout" // Python's is on each read.
	serverTimeout  = "X-Server-Timeout"
)

// minRounded is the shortest rounded timeout that is believed. Of a shorter one, too much may have
// been rounded away.
const minRounded = 10 * time.Second

// Official reports whether a request says that it comes from one of the official SDKs.
func Official(h http.Header) bool {
	return headers.First(h, "X-Stainless-Lang") != "" || headers.First(h, "X-Goog-Api-Client") != ""
}

// AnnouncedTimeout returns the shortest timeout that an SDK announces in a request's headers, or 0.
func AnnouncedTimeout(h http.Header) time.Duration {
	var shortest time.Duration
	for _, name := range [...]string{roundedTimeout, readTimeout, serverTimeout} {
		d := seconds(h, name)
		if name == roundedTimeout && d < minRounded {
			continue
		}
		if d > 0 && (shortest == 0 || d < shortest) {
			shortest = d
		}
	}
	return shortest
}

// DropReadTimeout takes back the announcement of a timeout that a byte every so often keeps from expiring.
func DropReadTimeout(h http.Header, every time.Duration) {
	if seconds(h, readTimeout) > every {
		delete(h, readTimeout)
	}
}

func seconds(h http.Header, name string) time.Duration {
	return headers.Units(headers.First(h, name), time.Second)
}
