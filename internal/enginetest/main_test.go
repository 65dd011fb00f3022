package enginetest

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

// Calls in Anthropic's and Gemini's formats.
const (
	message      = `{"model":"chat","max_tokens":99,"messages":[{"role":"user","content":"Hello."}]}`
	contents     = `{"contents":[{"role":"user","parts":[{"text":"Hello."}]}]}`
	messagesPath = "/v1/messages"
	geminiPath   = "/v1beta/models/chat:streamGenerateContent?alt=sse"
)

// speaking returns a configuration like Pair's, whose providers have these formats.
func speaking(apis ...weir.API) weir.Config {
	c := Pair(weir.Policy{}, len(apis))
	for i, name := range []string{"a", "b"}[:len(apis)] {
		p := c.Providers[name]
		p.API = apis[i]
		c.Providers[name] = p
	}
	return c
}

// withClients returns Pair's configuration with these clients.
func withClients(n int, p weir.Policy, clients map[string]weir.Client) weir.Config {
	c := Pair(p, n)
	c.Clients = clients
	return c
}

// priced gives one of the models a price.
func priced(c weir.Config, model string, p weir.Price) weir.Config {
	m := c.Models[model]
	m.Price = &p
	c.Models[model] = m
	return c
}

// wholeRoute returns Pair's configuration with a route that holds streams until they are whole.
func wholeRoute(p weir.Policy, n int) weir.Config {
	c := Pair(p, n)
	c.Routes["chat"] = weir.Route{Models: c.Routes["chat"].Models, Stream: weir.StreamWhole}
	return c
}

// longestWait returns the longest that any attempt has waited to be sent.
func longestWait(r *Rig) (d time.Duration) {
	for _, e := range r.EventsOf(weir.EventAttempt) {
		d = max(d, e.Wait)
	}
	return d
}
