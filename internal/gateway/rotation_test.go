package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/weirtest"
)

func TestRotatingAClientsKey(t *testing.T) {
	virtual(t, "fails no call and lets no other in", func(t *testing.T) {
		const (
			path = "/v1/chat/completions"
			body = `{"model":"chat","messages":[{"role":"user","content":"hi"}]}`
		)
		digest := fmt.Sprintf("sha256:%x", config.DigestOf("hush-new"))
		file := func(keys string) string { return models + "admin_key: root\nclients: {a: {keys: [" + keys + "]}}" }
		r := newRig(t, file("hush-old"), weirtest.Config{FirstToken: time.Second})
		reload := func(keys string) { r.Reload(func() (config.File, error) { return parse(file(keys)) }) }
		call := func(status int, key string) { r.want(status, "", path, body, "Authorization", "Bearer "+key) }

		call(401, "hush-new")
		reload("hush-old, " + digest)
		call(200, "hush-new")

		ended := make(chan struct{})
		go func() {
			defer close(ended)
			call(200, "hush-old")
		}()
		time.Sleep(time.Second / 2)
		reload(digest)
		<-ended

		// None of these files is valid, so the last good one stays.
		for _, keys := range []string{"", "''", digest[:40], fmt.Sprintf("sha256:%x", config.DigestOf(""))} {
			reload(keys)
			call(200, "hush-new")
			for _, key := range []string{"hush-old", "", digest, strings.TrimPrefix(digest, "sha256:")} {
				call(401, key)
			}
		}
		shown := r.want(200, "empty key", "/status", "", "Authorization", "Bearer root").body + r.logged()
		if strings.Contains(shown, "hush") || strings.Contains(shown, digest[7:20]) {
			t.Errorf("a key is shown: %s", shown)
		}
	})
}
