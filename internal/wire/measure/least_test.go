package measure

import (
	"strings"
	"testing"
)

func TestLeastTokens(t *testing.T) {
	for body, want := range map[string]int{
		`{"messages":[{"role":"user","content":"don't go\nthere"}]}`:                             3,
		`{"system":[{"type":"text","text":"one"}],"messages":[{"content":[{"content":"two"}]}]}`: 2,
		`{"instructions":"one","input":[{"type":"function_call_output","output":"two three"}]}`:  3,
		`{"contents":[{"parts":[{"text":"one"},{"text":"a thought","thought":true}]}]}`:          1,
		`{"input":"` + strings.Repeat("x", 80) + `"}`:                                            10,
		`{"input":"` + strings.Repeat(`\u4e2d`, 80) + `"}`:                                       10,
		`{"input":"one` + strings.Repeat(" ", 99) + strings.Repeat("-", 99) + `"}`:               1,
		`{"messages":[{"content":"one"},{"content":"<think>two</think> three"}]}`:                1,
		`{"input":"one","truncation":"disabled"}`:                                                1,

		`{"input":"one","truncation":"auto"}`:                                            0,
		`{"context_management":{"edits":[]},"messages":[{"content":"one"}]}`:             0,
		`{"input":[{"type":"reasoning","content":[{"text":"one"}]}]}`:                    0,
		`{"messages":[{"content":[{"thinking":"one"},{"image_url":{"url":"data:x"}}]}]}`: 0,
		`{"tools":[{"description":"one"}]}`:                                              0,
	} {
		if got := LeastTokens([]byte(body)); got != want {
			t.Errorf("%.90s: got %d, want %d", body, got, want)
		}
	}
}
