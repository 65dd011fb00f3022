package weirtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/weir/weir/internal/clock"
)

const maxBody = 128 << 20

var errReset = fmt.Errorf("weirtest: %w", syscall.ECONNRESET)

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
	resp.Proto, resp.ProtoMajor, resp.ProtoMinor = "HTTP/1.1", 1, 1
	resp.Request = r
	return resp, nil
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
	out := flusher{w}
	if _, err := out.Write(nil); err != nil { // the headers do not wait for the body
		return
	}
	if _, err := io.Copy(out, resp.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// flusher sends each write at once, where the writer can.
type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(b []byte) (int, error) {
	n, err := f.w.Write(b)
	if err == nil {
		err = http.NewResponseController(f.w).Flush()
	}
	if errors.Is(err, http.ErrNotSupported) {
		return n, nil
	}
	return n, err
}

// readBody reads at most one byte more than maxBody.
func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	return io.ReadAll(io.LimitReader(r.Body, maxBody+1))
}

// respond takes a request as far as the headers of its reply.
func (p *Provider) respond(r *http.Request, body []byte) (*http.Response, error) {
	ctx, clk := r.Context(), clock.From(r.Context())
	api := apiOf(r)
	req, bad := p.accept(r, body, api)
	req.api = api
	if bad != nil {
		p.count((*Stats).invalid)
		return bad.response(api, http.Header{}), nil
	}

	call := Call{Path: r.URL.Path, Model: req.model, Stream: req.stream, Header: r.Header, Body: body}
	fault := p.number(&call, clk)
	header := http.Header{"X-Request-Id": {"req_" + strconv.Itoa(call.Seq)}}
	maps.Copy(header, fault.header.Clone())
	switch fault.kind {
	case status:
		p.count((*Stats).faulted)
		return fault.problem.response(api, header), nil
	case drop:
		p.count((*Stats).faulted)
		return nil, errReset
	case blackHole:
		p.count((*Stats).enter)
		<-ctx.Done()
		p.count(func(s *Stats) { s.InFlight--; s.Faulted++ })
		return nil, context.Cause(ctx)
	}

	a := p.config.answer(call, req, fault, clk.Now())
	if req.free {
		p.count((*Stats).enter)
	} else {
		d := p.admit(clk, p.quota().charge(a))
		api.announce(header, d)
		if d.short != nil {
			return refusal(req.model, d).response(api, header), nil
		}
	}

	x := newExchange(ctx, p, a, fault)
	if req.stream {
		header.Set("Content-Type", "text/event-stream; charset=utf-8")
		return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: x.stream()}, nil
	}
	if err := x.whole(); err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: x}, nil
}

// accept reads a request, or says what is wrong with it.
func (p *Provider) accept(r *http.Request, body []byte, a api) (request, *problem) {
	if p.config.Key != "" && credential(r, a) != p.config.Key {
		return request{}, &problem{status: http.StatusUnauthorized, code: "invalid_api_key", message: "Incorrect API key provided."}
	}
	if len(body) > maxBody {
		return request{}, &problem{status: http.StatusRequestEntityTooLarge, code: "", message: fmt.Sprintf("The body is over %d MiB.", maxBody>>20)}
	}
	req, bad := parse(r, body, a, p.config.Models)
	if bad == nil && !req.free && p.config.Models != nil && !slices.Contains(p.config.Models, req.model) {
		bad = &problem{status: http.StatusNotFound, code: codeNoModel, model: req.model, message: fmt.Sprintf("The model `%s` does not exist.", req.model)}
	}
	return req, bad
}

// problem is an error that the provider reports.
type problem struct {
	status        int
	code, message string
	model         string        // that does not exist
	wait          time.Duration // that a refusal names
}

func (e problem) response(a api, h http.Header) *http.Response {
	body := a.problem(nil, e)
	h.Set("Content-Type", "application/json")
	return &http.Response{StatusCode: e.status, Header: h, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}
}
