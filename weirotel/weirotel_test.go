package weirotel_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir"
	"github.com/weir/weir/weirotel"
	"github.com/weir/weir/weirtest"
)

// span is what the test compares of a span. Its times count from the start of the call.
type span struct {
	name, parent string
	start, end   time.Duration
	status       codes.Code
	vendor       string
	outputTokens int64
	events       int
}

// A call that is retried once is a span with one event, and a span below it for each attempt.
func TestSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
		transport, _ := weir.New(weir.Config{
			OnEvent:  weirotel.New(provider).Observe,
			Defaults: weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}},
			Base: weirtest.New(weirtest.Config{
				FirstToken: time.Second,
				Script:     weirtest.Always(weirtest.Status(503)).First(1),
			}),
		})
		ctx, root := provider.Tracer("test").Start(t.Context(), "root")
		// The host only names the vendor: the simulator answers in memory.
		const url = "https://api.mistral.ai/v1/chat/completions"
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"model":"m","messages":[]}`))
		began := time.Now()
		resp, _ := transport.RoundTrip(req)
		resp.Body.Close()

		ended := recorder.Ended()
		parents := map[trace.SpanID]string{
			root.SpanContext().SpanID():     "root",
			ended[2].SpanContext().SpanID(): "call",
		}
		var got []span
		for _, s := range ended {
			attributes := attribute.NewSet(s.Attributes()...)
			vendor, _ := attributes.Value("gen_ai.provider.name")
			output, _ := attributes.Value("gen_ai.usage.output_tokens")
			got = append(got, span{
				name:         s.Name(),
				parent:       parents[s.Parent().SpanID()],
				start:        s.StartTime().Sub(began),
				end:          s.EndTime().Sub(began),
				status:       s.Status().Code,
				vendor:       vendor.AsString(),
				outputTokens: output.AsInt64(),
				events:       len(s.Events()),
			})
		}
		const retried = 500 * time.Millisecond
		const answered = 1500 * time.Millisecond
		want := []span{
			{name: "chat m", parent: "call", status: codes.Error, vendor: "mistral_ai"},
			{name: "chat m", parent: "call", start: retried, end: answered, vendor: "mistral_ai", outputTokens: 16},
			{name: "weir chat", parent: "root", end: answered, events: 1},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestAnAttemptNamesTheProvidersModel(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	transport, err := weir.New(weir.Config{
		OnEvent:   weirotel.New(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))).Observe,
		Providers: map[string]weir.Provider{"p": {BaseURL: "http://localhost/v1"}},
		Models:    map[string]weir.Model{"ours": {Provider: "p", Name: "theirs"}},
		Base:      weirtest.New(weirtest.Config{}),
	})
	if err != nil {
		t.Fatal(err)
	}
	body := strings.NewReader(`{"model":"ours","messages":[]}`)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/chat/completions", body)
	resp, _ := transport.RoundTrip(req)
	resp.Body.Close()

	attempt := recorder.Ended()[0]
	attributes := attribute.NewSet(attempt.Attributes()...)
	asked, _ := attributes.Value("gen_ai.request.model")
	listed, _ := attributes.Value("weir.model")
	if attempt.Name() != "chat theirs" || asked.AsString() != "theirs" || listed.AsString() != "ours" {
		t.Errorf("%s: %v", attempt.Name(), attempt.Attributes())
	}
}

func TestReasoningIsCountedOnce(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracer := weirotel.New(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)))
	tracer.Observe(t.Context(), weir.Event{Kind: weir.EventAttempt, Usage: weir.Usage{Input: 5, Output: 100, Reasoning: 70}})

	var sum, reasoning int64
	for _, a := range recorder.Ended()[0].Attributes() {
		if strings.HasPrefix(string(a.Key), "gen_ai.usage.") {
			sum += a.Value.AsInt64()
		}
		if a.Key == "weir.reasoning_tokens" {
			reasoning = a.Value.AsInt64()
		}
	}
	if sum != 105 || reasoning != 70 {
		t.Errorf("%d tokens in all, and %d of reasoning", sum, reasoning)
	}
}
