package weirtest

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
)

// maxBody is the size of the largest request that is served.
const maxBody = 128 << 20

// Client returns a client that reaches the provider in memory, whatever the URL's host.
func (p *Provider) Client() *http.Client { return &http.Client{Transport: p} }

// RoundTrip serves r in memory. A streamed call stays in flight until its body
// has been read or closed, or its context ends.
func (p *Provider) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	if r.Context().Err() != nil {
		return nil, context.Cause(r.Context())
	}
	resp, err := p.respond(r, body)
	if err != nil {
		return nil, err
	}
	resp.Status = strconv.Itoa(resp.StatusCode) + " " + http.StatusText(resp.StatusCode)
	resp.Proto = "HTTP/1.1"
	resp.ProtoMajor = 1
	resp.ProtoMinor = 1
	resp.Request = r
	return resp, nil
}

// readBody reads up to one byte more than maxBody, which is enough to tell that a body is too large.
func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	return io.ReadAll(io.LimitReader(r.Body, maxBody+1))
}

// ServeHTTP serves r over a connection. It drops one by panicking with [http.ErrAbortHandler].
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resp, err := p.RoundTrip(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer resp.Body.Close()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)

	out := flushWriter{w: w}
	// An empty write sends the headers now, where otherwise they would wait for the body.
	if _, err := out.Write(nil); err != nil {
		return
	}
	if _, err := io.Copy(out, resp.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// flushWriter sends each write at once, if its ResponseWriter is one that can be flushed.
type flushWriter struct{ w http.ResponseWriter }

func (f flushWriter) Write(b []byte) (int, error) {
	n, err := f.w.Write(b)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	if errors.Is(err, http.ErrNotSupported) {
		return n, nil
	}
	return n, err
}
