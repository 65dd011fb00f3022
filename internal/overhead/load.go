package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	inFlight = 32 // requests at once, while CPU time is measured

	openPrompt = 20_000                 // the bytes of an open stream's prompt
	openingGap = 2 * time.Millisecond   // between the starts of two open streams
	openPace   = 500 * time.Millisecond // between the words of one
	openWords  = 4                      // how many the last to start is sent before memory is read
)

// cpuPerRequest keeps a proxy busy for a turn, and divides its CPU time by the answers. One wrong answer
// fails the turn, since a proxy that fails may well be cheap.
func cpuPerRequest(ctx context.Context, p *process, w workload, turn time.Duration) (time.Duration, error) {
	before, err := p.cpuTime()
	if err != nil {
		return 0, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	end := time.Now().Add(turn)
	var answers atomic.Int64
	var clients sync.WaitGroup
	for range inFlight {
		clients.Go(func() {
			for more := true; more; more = ctx.Err() == nil && time.Now().Before(end) {
				got, err := p.ask(ctx, w.request)
				if err := cmp.Or(err, p.check(got, w.want)); err != nil {
					fail(err)
				}
				answers.Add(1)
			}
		})
	}
	clients.Wait()
	after, err := p.cpuTime()
	return (after - before) / time.Duration(answers.Load()), cmp.Or(context.Cause(ctx), err)
}

// residentWithStreams returns the resident bytes of a new process of a proxy: after one stream has come
// and gone, and with so many open at once. None ends meanwhile, so there is little garbage. Where streams
// come and go, a Go program also holds what its collector has yet to free.
func residentWithStreams(ctx context.Context, of proxy, streams int) (idle, busy int64, err error) {
	var open atomic.Int64
	var holding atomic.Bool
	upstream := newProvider(func(w http.ResponseWriter, r *http.Request) {
		open.Add(1)
		defer open.Add(-1)
		beginStream(w)
		send(w, wordEvent)
		for holding.Load() && r.Context().Err() == nil {
			time.Sleep(openPace)
			send(w, wordEvent)
		}
		send(w, lastEvents)
	})
	defer upstream.Close()
	p, err := of.start(ctx, upstream.Listener.Addr().String())
	if err != nil {
		return 0, 0, err
	}
	defer p.stop()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	body := request(openPrompt, true)
	readStream := func() {
		got, err := p.ask(ctx, body)
		words := max(1, strings.Count(got, wordEvent))
		if err := cmp.Or(err, p.check(got, streamOf(words))); err != nil {
			fail(err)
		}
	}
	readStream()
	idle, idleErr := p.resident()

	holding.Store(true)
	var clients sync.WaitGroup
	start := time.Now()
	for i := 0; i < streams && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * openingGap)))
		clients.Go(readStream)
	}
	time.Sleep(openWords * openPace)
	busy, busyErr := p.resident()
	if n := open.Load(); n != int64(streams) {
		fail(fmt.Errorf("%s had %d streams open, not %d", p.name, n, streams))
	}
	holding.Store(false)
	clients.Wait()
	return idle, busy, cmp.Or(context.Cause(ctx), idleErr, busyErr)
}

// ask sends one chat completion through the proxy, and returns the body of a successful reply.
func (p *process) ask(ctx context.Context, body string) (string, error) {
	url := "http://" + p.address + "/v1/chat/completions"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer overhead")
	resp, err := p.client.Do(req)
	if err != nil {
		return "", fmt.Errorf("%s: %w", p.name, err)
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil {
		return "", fmt.Errorf("%s: %w", p.name, err)
	}
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s: %.300q", p.name, resp.Status, got)
	}
	return string(got), nil
}

func (p *process) check(got, want string) error {
	if got != want {
		return fmt.Errorf("%s gave a wrong answer, of %d bytes in place of %d: %.300q", p.name, len(got), len(want), got)
	}
	return nil
}
