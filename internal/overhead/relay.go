package main

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"runtime"
	"sync"
)

// relayFlag, followed by its own address and the provider's, makes this program the bare relay.
const relayFlag = "-relay"

func isRelay() bool { return len(os.Args) == 4 && os.Args[1] == relayFlag }

const (
	// ballast has the relay's heap collected about as seldom as the gateway's. It is never touched, so it
	// is not resident.
	ballast         = 16 << 20
	replyBufferSize = 4 << 10
	idleConnections = 256
)

// relay is the floor for a gateway that is written with net/http. It holds the request's body, as one
// that retries must, and looks at no byte of either body.
type relay struct {
	upstream  string
	transport http.Transport
	bodies    sync.Pool // of *bytes.Buffer
	buffers   sync.Pool // of *[replyBufferSize]byte
}

func serveRelay(address, upstream string) error {
	untouched := make([]byte, ballast)
	defer runtime.KeepAlive(untouched)
	return http.ListenAndServe(address, &relay{
		upstream:  upstream,
		transport: http.Transport{MaxIdleConnsPerHost: idleConnections, DisableCompression: true},
		bodies:    sync.Pool{New: func() any { return new(bytes.Buffer) }},
		buffers:   sync.Pool{New: func() any { return new([replyBufferSize]byte) }},
	})
}

func (y *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resp, err := y.forward(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	if err := y.copyBack(w, resp); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (y *relay) forward(r *http.Request) (*http.Response, error) {
	body := y.bodies.Get().(*bytes.Buffer)
	// This provider reads all of a request before it answers, so the buffer is free once it has.
	defer y.bodies.Put(body)
	body.Reset()
	body.Grow(int(r.ContentLength) + bytes.MinRead)
	if _, err := body.ReadFrom(r.Body); err != nil {
		return nil, err
	}
	url := "http://" + y.upstream + r.URL.Path
	out, err := http.NewRequestWithContext(r.Context(), r.Method, url, bytes.NewReader(body.Bytes()))
	if err != nil {
		return nil, err
	}
	out.Header = r.Header
	return y.transport.RoundTrip(out)
}

func (y *relay) copyBack(w http.ResponseWriter, resp *http.Response) error {
	buf := y.buffers.Get().(*[replyBufferSize]byte)
	defer y.buffers.Put(buf)
	for {
		n, readErr := resp.Body.Read(buf[:])
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
		if resp.ContentLength < 0 {
			w.(http.Flusher).Flush()
		}
	}
}
