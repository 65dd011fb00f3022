package gateway

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

// keyless is a configuration in which the gateway holds no provider's key.
const keyless = `
providers: {p: {base_url: 'http://localhost/v1'}}
models: {chat: {provider: p}, other: {provider: p}}
`

func TestKeysAreNotServedToAll(t *testing.T) {
	for text, refused := range map[string]bool{
		models + "listen: ':0'":                         true,
		models + "listen: '0.0.0.0:0'":                  true,
		models + "listen: '[::]:0'":                     true,
		models + "listen: ':0'\nallow_anonymous: true":  false,
		models + "listen: ':0'\nclients: {k: {key: k}}": false,
		keyless + "listen: ':0'":                        false,
	} {
		f, _ := parse(text)
		g, err := New(f, slog.New(slog.DiscardHandler))
		if err == nil {
			g.Close()
		}
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "allow_anonymous") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAccess(t *testing.T) {
	virtual(t, "a web page cannot spend the keys", func(t *testing.T) {
		r := newRig(t, models+"allowed_hosts: [weir, app.example]", weirtest.Config{})
		for header, want := range map[[2]string]int{
			{"Host", "127.0.0.1:8787"}:          200,
			{"Host", "[::1]"}:                   200,
			{"Host", "Weir:80"}:                 200,
			{"Origin", "http://localhost:3000"}: 200,
			{"Origin", "https://app.example"}:   200,
			{"Host", "page.example"}:            403,
			{"Host", "localhost.page.example"}:  403,
			{"Host", "192.0.2.1"}:               403,
			{"Origin", "https://page.example"}:  403,
			{"Origin", "null"}:                  403,
		} {
			r.want(want, "", chatPath, plain, header[:]...)
			r.want(want, "", "/status", "", header[:]...)
			r.want(200, "", "/readyz", "", header[:]...)
		}
	})
	virtual(t, "in a container", func(t *testing.T) {
		r := newRig(t, models+"listen: ':0'\nallow_anonymous: true", weirtest.Config{})
		r.want(200, "", chatPath, plain, "Host", "192.0.2.1:8787")
		r.want(403, "allowed_hosts", chatPath, plain, "Host", "page.example")
		r.want(403, "admin_key", "/status", "")
	})
	virtual(t, "a browser that is locked out gets a page, and a program JSON", func(t *testing.T) {
		browser := func(header ...string) []string {
			return append(header, "Accept", "text/html,*/*;q=0.8", "User-Agent", "Mozilla/5.0")
		}
		r := newRig(t, models+"admin_key: root", weirtest.Config{})
		challenged := r.want(401, "<h1>This page needs the admin key", "/", "", browser()...)
		r.want(401, "<h1>That admin key is wrong", "/", "", browser("Authorization", "Basic bWU6bm8=")...)
		r.want(401, `{"error":`, "/status", "", "Accept", "text/html, image/gif, */*", "User-Agent", "Java/21")
		polled := r.want(401, `{"error":`, "/live", "", "User-Agent", "Mozilla/5.0", "X-Requested-With", "weir-dashboard")
		if challenged.header.Get("WWW-Authenticate") == "" || polled.header.Get("WWW-Authenticate") != "" {
			t.Errorf("the page has %v, and its poll %v", challenged.header, polled.header)
		}
		newRig(t, models+"clients: {k: {key: k}}", weirtest.Config{}).want(403, "<h1>This gateway has no admin key", "/", "", browser()...)
		newRig(t, models, weirtest.Config{}).want(403, "<code>allowed_hosts", "/", "", browser("Host", "page.example")...)
	})
	virtual(t, "clients", func(t *testing.T) {
		var sent []weirtest.Call
		record := func(c weirtest.Call) weirtest.Fault {
			sent = append(sent, c)
			return weirtest.Fault{}
		}
		const clients = "admin_key: root\nclients: {team: {key: planted, routes: [chat]}}"
		r := newRig(t, keyless+clients, weirtest.Config{Script: record})
		for _, key := range []string{"", "Bearer other", "Bearer root"} {
			r.want(401, "invalid_api_key", chatPath, plain, "Authorization", key)
		}
		for _, header := range [][]string{
			{"Authorization", "Bearer planted"},
			{"X-Api-Key", "planted"},
			{"X-Goog-Api-Key", "planted"},
		} {
			r.want(200, "", chatPath, plain, header...)
			if got := sent[len(sent)-1].Header.Get(header[0]); got != "" {
				t.Errorf("the provider was sent %s", got)
			}
		}
		if list := r.want(200, `"chat"`, "/v1/models?key=planted", "").body; strings.Contains(list, "other") {
			t.Error(list)
		}
		r.want(403, "forbidden", "/v1/files?key=planted", "")
		for _, path := range []string{"/", "/app.js", "/live", "/status", "/metrics"} {
			r.want(401, "admin_key", path, "")
			r.want(401, "admin_key", path, "", "Authorization", "Bearer planted")
			r.want(200, "", path, "", "Authorization", "Bearer root")
			r.want(200, "", path, "", "Authorization", "Basic bWU6cm9vdA==")
		}
	})
}
