package weirtest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/clock"
)

// respond takes a request as far as the headers of its reply. An error stands for a connection that
// was dropped, or for a caller that left.
func (p *Provider) respond(r *http.Request, body []byte) (*http.Response, error) {
	ctx := r.Context()
	clk := clock.From(ctx)
	if resp := p.login(r, body, clk.Now()); resp != nil {
		return resp, nil
	}
	cloud := p.config.Cloud
	api := cloud.apiOf(r)

	req, invalid := p.accept(api, r, body, clk.Now())
	if invalid != nil {
		p.updateStats((*Stats).addInvalid)
		return cloud.errorResponse(*invalid, api, http.Header{}), nil
	}

	call := Call{Path: r.URL.Path, Model: req.model, Stream: req.stream, Header: r.Header, Body: body}
	script := p.number(&call, clk)
	fault := script.fault(call)
	if !req.isFramed() {
		fault = fault.withoutFrames()
	}
	header := http.Header{"X-Request-Id": {"req_" + strconv.Itoa(call.Seq)}}
	maps.Copy(header, fault.header.Clone())

	// These faults strike before the quota. The exchange deals with the others.
	switch fault.kind {
	case faultStatus:
		p.updateStats((*Stats).addFaulted)
		return cloud.errorResponse(fault.report, api, header), nil
	case faultDrop:
		p.updateStats((*Stats).addFaulted)
		return nil, errReset
	case faultBlackHole:
		return nil, p.hang(ctx)
	}

	a := p.newAnswer(call, req, fault, clk.Now())
	if req.free {
		p.updateStats((*Stats).addInFlight)
	} else {
		d := p.admit(clk, p.quota().charge(a))
		api.setQuotaHeaders(header, d)
		if d.refused() {
			return cloud.errorResponse(*rateLimited(req.model, d), api, header), nil
		}
	}
	return newExchange(ctx, p, api, a, fault).response(header)
}

// hang keeps a call in flight until its caller leaves, and returns the reason that it left.
func (p *Provider) hang(ctx context.Context) error {
	p.updateStats((*Stats).addInFlight)
	<-ctx.Done()
	p.updateStats(func(s *Stats) {
		s.InFlight--
		s.Faulted++
	})
	return context.Cause(ctx)
}

// accept reads a request, or says what is wrong with it.
func (p *Provider) accept(api api, r *http.Request, body []byte, now time.Time) (request, *apiError) {
	if invalid := p.authorize(api, r, body, now); invalid != nil {
		return request{}, invalid
	}
	switch {
	case len(body) > maxBody:
		return request{}, bodyTooLarge()
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		return request{format: modelList(p.config.Models), free: true}, nil
	case r.Method != http.MethodPost:
		return request{}, unknownURL(r)
	}

	// gjson reads what it can of any bytes, so parsing may come before the check that they are JSON.
	// A request with several faults is then told of the first in this list.
	doc := gjson.ParseBytes(body)
	req, invalid := api.parse(r, doc)
	switch {
	case invalid != nil && invalid.code == codeUnknownURL:
		return request{}, invalid
	case !json.Valid(body):
		return request{}, invalidJSON()
	case req.model == "":
		return request{}, missingParameter("model")
	case invalid != nil:
		return request{}, invalid
	case !req.free && !p.config.hasModel(req.model):
		return request{}, unknownModel(req.model)
	case req.check != nil:
		return req, req.check(checker{issuer: p.issuer, strict: p.config.Strict}, doc)
	}
	return req, nil
}

func (c *Config) hasModel(name string) bool {
	return c.Models == nil || slices.Contains(c.Models, name)
}
