package schedule

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/internal/retry"
)

const (
	primaryHost = "primary"
	backupHost  = "backup"
	modelName   = "chat"
)

// A client makes the way from the callers to a network's providers.
type client func(*testing.T, network) http.RoundTripper

// plainSDK knows only the primary, as an SDK does.
func plainSDK(_ *testing.T, providers network) http.RoundTripper {
	return drill.Plain{Base: providers}
}

// throughWeir has nothing configured, but for a route where there is a backup.
func throughWeir(t *testing.T, providers network) http.RoundTripper {
	config := weir.Config{Base: providers}
	if providers[backupHost] != nil {
		config.Providers = map[string]weir.Provider{
			"primary": {BaseURL: "http://" + primaryHost + "/v1"},
			"backup":  {BaseURL: "http://" + backupHost + "/v1"},
		}
		config.Models = map[string]weir.Model{"first": {Provider: "primary"}, "second": {Provider: "backup"}}
		config.Routes = map[string]weir.Route{modelName: {Models: []string{"first", "second"}}}
	}
	transport, err := weir.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { transport.Close() })
	return transport
}

// An outcome is how one call ended.
type outcome struct {
	call
	answered bool // whole, and before its caller left
	took     time.Duration
}

// play sends a scene's calls through a client, on virtual time.
func play(t *testing.T, s scene, newClient client, seed uint64) figures {
	var result figures
	synctest.Test(t, func(t *testing.T) {
		random := retry.NewSource(seed)
		// A fixed window follows the clock's minutes, and traffic may begin anywhere in one.
		time.Sleep(time.Duration(random.Float64() * float64(time.Minute)))

		providers := network{primaryHost: newProvider(s.primary, random)}
		if s.backup {
			providers[backupHost] = newProvider(behaviour{}, random)
		}
		transport := newClient(t, providers)
		ctx := retry.WithSource(t.Context(), random)

		outcomes := make([]outcome, len(s.calls))
		var callers sync.WaitGroup
		start := time.Now()
		for i, c := range s.calls {
			if s.primary.quota.TPM == 0 {
				c.Input = 1 // Nothing counts it, and it takes real time to read.
			}
			time.Sleep(time.Until(start.Add(c.At)))
			callers.Go(func() { outcomes[i] = send(ctx, transport, c) })
		}
		callers.Wait()
		synctest.Wait() // Attempts that were cancelled are billed as they unwind.
		result = measure(s, outcomes, providers.billed())
	})
	return result
}

// send makes a call, and waits for as long as its caller would.
func send(ctx context.Context, transport http.RoundTripper, c call) outcome {
	ctx, hangUp := context.WithCancel(weir.WithClient(ctx, c.caller.name))
	defer hangUp()
	if c.caller.statesDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.caller.patience)
		defer cancel()
	} else {
		timer := time.AfterFunc(c.caller.patience, hangUp)
		defer timer.Stop()
	}

	req := newRequest(ctx, c)
	began := time.Now()
	whole := drill.Answers(transport, req)
	return outcome{call: c, answered: whole && ctx.Err() == nil, took: time.Since(began)}
}

// newRequest returns a call as a chat request. It has no output cap, which would give away the answer's length.
func newRequest(ctx context.Context, c call) *http.Request {
	const (
		url      = "http://" + primaryHost + "/v1/chat/completions"
		oneToken = "abc "
	)
	// The times make each prompt differ from the others, as real ones do.
	prompt := fmt.Sprint(c.At, c.usual, strings.Repeat(oneToken, c.Input))
	body := fmt.Sprintf(`{"model":"%s","stream":%t,"messages":[{"role":"user","content":"%s"}]}`, modelName, c.Stream, prompt)
	// There can be no error, because the method and the URL are valid constants.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	req.Header.Set(answerTokensHeader, strconv.Itoa(c.Output))
	req.Header.Set(usualTimeHeader, strconv.FormatInt(int64(c.usual), 10))
	return req
}
