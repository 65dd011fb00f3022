package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/weirtest"
)

func TestAChangedPriceListIsReported(t *testing.T) {
	virtual(t, "to the operator", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "prices.json")
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(1500 * time.Millisecond)
		}
		const settings = "prices: {file: %q}\nproviders: {p: {base_url: 'http://p/v1'}}\nmodels: {m: {provider: p}}"
		const call = `{"model":"m","max_tokens":10,"messages":[{"role":"user","content":"Hello."}]}`
		write(`{"m":{"input_cost_per_token":0,"output_cost_per_token":1e-3}}`)
		r := newRig(t, fmt.Sprintf(settings, path), weirtest.Config{})

		write("")
		r.want(200, "the last good one is in force: "+path+": it is empty", "/status", "")
		r.want(200, "weir_prices_stale 1", "/metrics", "")
		if cost := r.want(200, "", "/v1/chat/completions", call).header.Get("X-Weir-Cost"); cost != "0.01" {
			t.Errorf("X-Weir-Cost is %q", cost)
		}
		if log := r.logged(); !strings.Contains(log, "price list refused") || strings.Contains(log, "has no price") {
			t.Errorf("the log has:\n%s", log)
		}

		write(`{"other":{"input_cost_per_token":0,"output_cost_per_token":1e-3}}`)
		r.want(200, "weir_prices_stale 0", "/metrics", "")
		if log := r.logged(); !strings.Contains(log, `model \"m\" has no price`) {
			t.Errorf("the log has:\n%s", log)
		}
	})
}

func TestACallsStorySaysOnceWhyAModelWasTooSmall(t *testing.T) {
	virtual(t, "though the next one fails", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "prices.json")
		if err := os.WriteFile(path, []byte(`{"small":{"max_input_tokens":2}}`), 0o600); err != nil {
			t.Fatal(err)
		}
		const settings = "prices: {file: %q}\nproviders: {p: {base_url: 'http://p/v1'}}\n" +
			"models: {small: {provider: p}, a: {provider: p}, b: {provider: p}}\nroutes: {chat: {models: [small, a, b]}}"
		const call = `{"model":"chat","messages":[{"role":"user","content":"More than two words."}]}`
		r := newRig(t, fmt.Sprintf(settings, path), weirtest.Config{Script: failingA})

		id := r.want(200, "", "/v1/chat/completions", call).header.Get("X-Weir-Request-Id")
		story := r.want(200, "context_too_small", "/calls?id="+id, "").body
		if strings.Contains(story, "has no room") {
			t.Errorf("the story gives another reason too: %s", story)
		}
	})
}
