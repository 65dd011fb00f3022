package suggest

import (
	"fmt"
	"strings"
	"testing"
)

func TestHint(t *testing.T) {
	known := []string{"*", "rpm", "rpd", "tpm", "max_retries", "max_delay", "gpt-4.1", "gpt-4.1-mini"}
	for word, name := range map[string]string{
		"rmp":                      "rpm",
		"RPM":                      "rpm",
		"rps":                      "rpm",
		"maxRetries":               "max_retries",
		"max-retrys":               "max_retries",
		"gpt4.1":                   "gpt-4.1",
		"gpt-4.1-min":              "gpt-4.1-mini",
		"colour":                   "",
		"x":                        "",
		"":                         "",
		strings.Repeat("a", 1<<20): "",
	} {
		want := ""
		if name != "" {
			want = fmt.Sprintf("; did you mean %q?", name)
		}
		if got := Hint(word, known); got != want {
			t.Errorf("Hint(%.20q) = %q, want %q", word, got, want)
		}
	}
}
