package enginetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

const smallAnswer = `{"id":"c","object":"chat.completion",` +
	`"choices":[{"index":0,"message":{"role":"assistant","content":"Yes."},"finish_reason":"stop"}],` +
	`"usage":{"prompt_tokens":250,"completion_tokens":2}}`

func sized(size int) []byte {
	return []byte(`{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat("word ", size/5) + `"}]}`)
}

func roundTrip(tb testing.TB, t http.RoundTripper, url string, body []byte) {
	req, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, url, bytes.NewReader(body))
	req.Header["Authorization"] = []string{"Bearer key"}
	resp, err := t.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		tb.Fatal(resp, err)
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	resp.Body.Close()
}

// BenchmarkOverhead makes a healthy 1 KB call over loopback, bare and through Weir by turns, so that
// both meet the same machine.
func BenchmarkOverhead(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, smallAnswer)
	}))
	defer server.Close()
	engine, _ := weir.New(weir.Config{})
	defer engine.Close()
	var took [2]time.Duration
	body := sized(1000)
	for b.Loop() {
		for i, t := range []http.RoundTripper{server.Client().Transport, engine} {
			began := time.Now()
			for range 200 {
				roundTrip(b, t, server.URL+ChatPath, body)
			}
			took[i] += time.Since(began) / 200
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[0])/float64(b.N), "bare-ns")
	b.ReportMetric(float64(took[1])/float64(b.N), "weir-ns")
	b.ReportMetric(100*float64(took[1]-took[0])/float64(took[0]), "%more")
}

// instant answers with no network.
var instant = RoundTripFunc(func(r *http.Request) (*http.Response, error) {
	_, _ = io.Copy(io.Discard, r.Body)
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(smallAnswer)),
		Body:          io.NopCloser(strings.NewReader(smallAnswer)),
	}, nil
})

// BenchmarkEngine is the engine alone, with prompts of growing size.
func BenchmarkEngine(b *testing.B) {
	engine, _ := weir.New(weir.Config{Base: instant})
	for _, size := range []int{1e3, 2e5, 2e6, 2e7} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			body := sized(size)
			b.ReportAllocs()
			for b.Loop() {
				roundTrip(b, engine, "http://a"+ChatPath, body)
			}
		})
	}
}

// BenchmarkEngineWithFallback adds the cost of being ready to start a second attempt.
func BenchmarkEngineWithFallback(b *testing.B) {
	config := Pair(weir.Policy{}, 2)
	config.Base = instant
	engine, _ := weir.New(config)
	body := []byte(Prompt(250))
	b.ReportAllocs()
	for b.Loop() {
		roundTrip(b, engine, ChatPath, body)
	}
}

func TestAllocations(t *testing.T) {
	engine, _ := weir.New(weir.Config{Base: instant})
	count := func(through http.RoundTripper) float64 {
		body := sized(1000)
		return testing.AllocsPerRun(200, func() { roundTrip(t, through, "http://a"+ChatPath, body) })
	}
	Between(t, "allocations of a healthy call, beyond a bare one's", count(engine)-count(instant), 1, 30)

	listed, _ := weir.New(withList(t, weir.Config{Base: instant}, `"m":{`+entryAt(1)+`}`))
	defer listed.Close()
	Between(t, "further allocations of a priced call", count(listed)-count(engine), 0, 1)
}
