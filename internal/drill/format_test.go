package drill

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

var formatAPIs = map[Format]weir.API{Chat: weir.OpenAI, Responses: weir.OpenAI, Messages: weir.Anthropic, Gemini: weir.Gemini}

func TestEndingsAreToldInEachFormat(t *testing.T) {
	tests := []struct {
		name   string
		script weirtest.Script
		stream bool
		want   ending
	}{
		{"whole", nil, false, answered},
		{"whole stream", nil, true, answered},
		{"half", weirtest.Always(weirtest.EndAfter(2)), false, failed},
		{"ended stream", weirtest.Always(weirtest.EndAfter(2)), true, silent},
		{"torn stream", weirtest.Always(weirtest.TearAfter(2)), true, failed},
		{"error", weirtest.Always(weirtest.ErrorAfter(2)), false, failed},
		{"error in a stream", weirtest.Always(weirtest.ErrorAfter(2)), true, failed},
	}
	for format := range formatAPIs {
		for _, test := range tests {
			provider := weirtest.New(weirtest.Config{Strict: true, Script: test.script})
			a := Arrival{Input: 3, Output: 5, Stream: test.stream}
			if got := fetch(provider, a.requestIn(t.Context(), format, "m"), format); got != test.want {
				t.Errorf("%s, %s: ending %d, want %d", format, test.name, got, test.want)
			}
			if s := provider.Stats(); test.want == answered && (s.InputTokens != 3 || s.OutputTokens != 5) {
				t.Errorf("%s, %s: %+v, want 3 tokens in and 5 out", format, test.name, s)
			}
		}
	}
}

func TestAnOutageInEachFormat(t *testing.T) {
	for format, api := range formatAPIs {
		t.Run(string(format), func(t *testing.T) {
			report := run(t, Plan{Format: format, Rate: 20, Only: []string{"outage"}}, `
  own: {base_url: 'http://localhost/v1', api: `+string(api)+`}
models: {first: {provider: own}, spare: {provider: own}}
routes: {r: {models: [first, spare]}}`)
			d := report.Drills[0]
			if d.With.Answered != 100 || d.Without.Answered < 50 || d.Without.Answered > 80 {
				t.Errorf("%v%% were answered with Weir and %v%% without, want all and about two thirds",
					d.With.Answered, d.Without.Answered)
			}
		})
	}
}

func TestAnUnknownFormatIsNamed(t *testing.T) {
	plan := Plan{Format: "soap", Patience: time.Minute, Config: weir.Config{
		Providers: map[string]weir.Provider{"p": {BaseURL: "http://localhost/v1"}},
		Models:    map[string]weir.Model{"m": {Provider: "p"}},
	}}
	_, err := plan.Run(t.Context(), io.Discard)
	if err == nil || !strings.Contains(err.Error(), `no call format "soap"`) {
		t.Errorf("got %v", err)
	}
}
