package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestReportTellsAMissFromAPass(t *testing.T) {
	s := newStage()
	defer s.close()
	for reason, want := range map[string]string{
		"stop":  "byte for byte: 1 of 1\ncut replies that do not look whole: 3 of 3\ntoken counts that agree: 1 of 1",
		"abort": "sample: not intact",
	} {
		var out strings.Builder
		p := report{out: &out}
		err := p.check(s, &recording{
			File: "sample", API: "openai", Op: "chat/completions", Request: `{"model":"m","stream":true}`,
			Status: 200, Headers: map[string]string{"content-type": "text/event-stream"},
			Body: `data: {"choices":[{"delta":{"content":"Hi"}}]}` + "\n\n" +
				`data: {"choices":[{"finish_reason":"` + reason + `"}],"usage":{"prompt_tokens":3,"completion_tokens":1}}` + "\n\n",
		})
		if err != nil {
			t.Fatal(err)
		}
		passed := p.finish() == nil
		if passed != (reason == "stop") || !strings.Contains(out.String(), want) {
			t.Errorf("%s: passed is %v, with\n%s", reason, passed, &out)
		}
	}
}

func TestCompareTellsALossFromATranslation(t *testing.T) {
	chat := func(text, arguments string) *recording {
		const body = `{"choices":[{"message":{"content":%q,"tool_calls":[{"function":{"name":"f","arguments":%q}}]},` +
			`"finish_reason":"tool_calls"}]}`
		return &recording{API: "openai", Body: fmt.Sprintf(body, text, arguments)}
	}
	const onlyCall = `{"type":"message","content":[{"type":"tool_use","name":"f","input":{}}],"stop_reason":"tool_use"}`
	for _, tt := range []struct {
		recorded   *recording
		translated string
		want       string
	}{
		{chat(" ", "{}"), onlyCall, ""},
		{chat("Hi", "{}"), onlyCall, "the text differs"},
		{chat("", `{"a":1}`), onlyCall, "the tool calls differ"},
		{chat("", "{}"), "malformed", "it is no answer: malformed"},
		{chat("", `{"a":`), "malformed", ""},
		{chat("", `{"a":`), onlyCall, "a tool call whose arguments are not JSON looks whole"},
	} {
		if got := compare(tt.recorded, "anthropic", tt.translated); got != tt.want {
			t.Errorf("%s as %s: got %q, want %q", tt.recorded.Body, tt.translated, got, tt.want)
		}
	}
}
