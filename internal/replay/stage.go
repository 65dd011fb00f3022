package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/gateway"
)

// patience is how long a call on loopback may take before the replay gives up.
const patience = 30 * time.Second

// settings has one attempt made for each call, at a provider whose URL and API are filled in.
const settings = `
defaults: {retry: {max_retries: 0}}
providers: {recorded: {base_url: "%s/v1", api: %s}}
models: {"*": {provider: recorded}}
`

// stage is two servers on loopback: a provider that gives one reply, and a gateway in front of it.
// It plays one call at a time.
type stage struct {
	provider, front *httptest.Server

	reply   atomic.Pointer[recording]
	gateway atomic.Pointer[gateway.Gateway]
}

// outcome is what became of one call.
type outcome struct {
	status int
	body   string
	broken bool       // The caller could not read the reply to its end.
	event  weir.Event // the gateway's own account of the call
}

func newStage() *stage {
	s := new(stage)
	s.provider = httptest.NewServer(http.HandlerFunc(s.answer))
	s.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.gateway.Load().ServeHTTP(w, r)
	}))
	return s
}

func (s *stage) close() {
	s.front.Close()
	s.provider.Close()
}

// answer ends its body cleanly even if the reply has been cut, so that only the content can show it.
func (s *stage) answer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // A failure on either side shows in the outcome.
	reply := s.reply.Load()
	w.Header().Set("Content-Type", reply.Headers["content-type"])
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body)
}

// play makes the recorded call through a new gateway, so that no earlier call has a bearing on it.
func (s *stage) play(r recording) (outcome, error) {
	file, err := config.Parse("replay", fmt.Appendf(nil, settings, s.provider.URL, r.API), nil)
	if err != nil {
		return outcome{}, err
	}
	ended := make(chan weir.Event, 1)
	file.OnEvent = func(_ context.Context, e weir.Event) {
		if e.Kind == weir.EventCall {
			ended <- e
		}
	}
	g, err := gateway.New(file, slog.New(slog.DiscardHandler))
	if err != nil {
		return outcome{}, err
	}
	defer g.Close()
	s.gateway.Store(g)
	s.reply.Store(&r)

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	got, err := s.call(ctx, &r)
	if err != nil {
		return outcome{}, err
	}
	select {
	case got.event = <-ended:
		return got, nil
	case <-ctx.Done():
		return outcome{}, errors.New("the gateway did not report the end of the call")
	}
}

func (s *stage) call(ctx context.Context, r *recording) (outcome, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.front.URL+r.path(), strings.NewReader(r.Request))
	if err != nil {
		return outcome{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.front.Client().Do(request)
	if err != nil {
		return outcome{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return outcome{status: response.StatusCode, body: string(body), broken: err != nil}, nil
}
