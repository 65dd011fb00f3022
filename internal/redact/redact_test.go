package redact

import (
	"net/http"
	"testing"
)

const (
	long   = "sk-0123456789abcdef"
	medium = "tok-12345"
	short  = "none"
)

var secrets = SecretsOf(long, map[string]string{"X-Token": "Bearer " + medium, "X-Api-Key": short, "X-Team": "a-team-name"})

func TestText(t *testing.T) {
	const text = long + " " + medium + " " + short + " a-team-name"
	original := []byte(text)

	if got := string(secrets.FromError(original)); got != "[redacted] [redacted] none a-team-name" {
		t.Errorf("an error became %q", got)
	}
	got, changed := secrets.FromAnswer(original)
	if string(got) != "[redacted] tok-12345 none a-team-name" || !changed {
		t.Errorf("an answer became %q, and changed is %v", got, changed)
	}
	if string(original) != text {
		t.Errorf("the original became %q", original)
	}
}

func TestHeader(t *testing.T) {
	h := http.Header{"Echo": {"first", "was " + medium}, "Cache": {short}}
	secrets.FromHeader(h)
	if len(h) != 1 || h.Get("Cache") != short {
		t.Errorf("left %v", h)
	}
}

func TestEscapedEchoes(t *testing.T) {
	const key = "ABSKQmVk/cm9ja0+FQSUtleQ=="
	secrets := SecretsOf(key, nil)
	for name, echo := range map[string]string{
		"as it is":         key,
		"PHP":              `ABSKQmVk\/cm9ja0+FQSUtleQ==`,
		".NET":             `ABSKQmVk/cm9ja0\u002BFQSUtleQ==`,
		"Gson":             `ABSKQmVk/cm9ja0+FQSUtleQ\u003d\u003d`,
		"JSON within JSON": `ABSKQmVk\\\/cm9ja0\\u002bFQSUtleQ==`,
		"a URL":            `ABSKQmVk%2Fcm9ja0%2BFQSUtleQ%3D%3D`,
	} {
		got := secrets.FromError([]byte(`{"error":"bad key ` + echo + `."}`))
		if string(got) != `{"error":"bad key [redacted]."}` {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if got, changed := secrets.FromAnswer([]byte("only the stem, ABSKQmVk")); changed {
		t.Errorf("an answer without the key became %q", got)
	}
}
