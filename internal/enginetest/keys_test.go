package enginetest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestKeys(t *testing.T) {
	Virtual(t, "a caller's key goes to one provider only", func(t *testing.T) {
		c := Pair(weir.Policy{}, 2)
		c.Providers = map[string]weir.Provider{"a": {BaseURL: "http://a/v1"}, "b": {BaseURL: "http://b/v1"}}
		for url, owner := range map[string]string{ChatPath: "a", "http://b" + ChatPath: "b", "http://elsewhere" + ChatPath: ""} {
			r := RigFor(t, c, Faulty(weirtest.Status(503)), Healthy())
			Do(r, Request(t.Context(), url, Plain, "Authorization", "Bearer mine", "Api-Key", "mine")).Want(t, 200)
			for _, s := range r.Sent() {
				Equal(t, url+" to "+s.Host, strings.Contains(fmt.Sprint(s.Header), "mine"), s.Host == owner)
			}
		}
	})
	Virtual(t, "a configured key replaces it, and is never echoed", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Canned(400, `{"error":{"message":"Bad call with key-of-a."}}`))
		got := r.Chat(Plain, "Authorization", "Bearer mine")
		Equal(t, "sent", r.Sent()[0].Header.Get("Authorization"), "Bearer key-of-a")
		Equal(t, "reply", got.Body, `{"error":{"message":"Bad call with [redacted]."}}`)
	})
	Virtual(t, "one caller's trouble is nobody else's", func(t *testing.T) {
		r := RigFor(t, weir.Config{}, weirtest.New(weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
			return map[string]weirtest.Fault{
				"wrong": weirtest.Status(401), "poor": weirtest.NoCredit(), "hasty": weirtest.Status(429).WithHeader("Retry-After", "600"),
			}[c.Header.Get("Authorization")]
		}}))
		for key, status := range map[string]int{"wrong": 401, "poor": 429, "hasty": 429} {
			Do(r, Request(t.Context(), "http://api"+ChatPath, Plain, "Authorization", key)).Want(t, status)
			Do(r, Request(t.Context(), "http://api"+ChatPath, Plain, "Authorization", "good")).Want(t, 200, "X-Weir-Waited-Ms", "0")
		}
		Equal(t, "lanes", len(r.Snapshot().Models), 4)
	})
	Virtual(t, "a configured limit holds across callers' keys", func(t *testing.T) {
		limited := weir.Model{Policy: weir.Policy{Limits: weir.Limits{RPM: new(6)}}}
		r := RigFor(t, weir.Config{Models: map[string]weir.Model{"chat": limited}}, Healthy())
		for _, key := range []string{"one", "two"} {
			Do(r, Request(t.Context(), "http://api"+ChatPath, Plain, "Authorization", key)).Want(t, 200)
		}
		Between(t, "the second is sent at", r.Sent()[1].At, 10*second, 11*second)
	})
}

func TestTheProvidersKeyStaysWithWeir(t *testing.T) {
	const key = "sk-planted-0123456789"
	c := Pair(weir.Policy{}, 1)
	c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: key, Passthrough: []string{"/audio"}}
	for name, echo := range map[string]RoundTripFunc{
		"an answer": Canned(200, `{"choices":[{"message":{"content":"`+key+`"}}]}`, "X-Echo", "Bearer "+key),
		"a stream":  SSE(`data: {"choices":[{"delta":{"content":"` + key + `"},"finish_reason":"stop"}]}` + "\n\n"),
		"an error":  Canned(400, `{"error":{"message":"`+key+`"}}`, "X-Echo", key),
	} {
		Virtual(t, "echoed in "+name, func(t *testing.T) {
			got := RigFor(t, c, echo).Chat(Plain)
			if all := got.Body + got.Header.Get("X-Echo"); strings.Contains(all, key) || !strings.Contains(all, "[redacted]") {
				t.Error(all)
			}
		})
	}
	Virtual(t, "an error that passes through is asked for in the clear", func(t *testing.T) {
		r := RigFor(t, c, Canned(401, key))
		got := r.Post("/v1/audio/speech", "", "Accept-Encoding", "br")
		Equal(t, "body", got.Body, "[redacted]")
		Equal(t, "encoding asked for", r.Sent()[0].Header.Get("Accept-Encoding"), "")
	})
	Virtual(t, "it opens only the paths allowed", func(t *testing.T) {
		r := RigFor(t, c, Canned(200, "{}"))
		for target, want := range map[string]int{
			"POST /v1/audio/speech": 200, "GET /v1/models/m": 200, "DELETE /v1/models/m": 403, "GET /v1/files": 403,
			"GET /v1/audio/../files": 403, "GET /v1/audiofiles": 403, "GET /v1/responses/resp_1": 403,
		} {
			method, path, _ := strings.Cut(target, " ")
			req, _ := http.NewRequest(method, path, nil)
			Equal(t, target, Do(r, req).Status, want)
		}
	})
}
