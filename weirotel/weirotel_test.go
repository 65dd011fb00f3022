package weirotel_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weir/weir"
	"github.com/weir/weir/weirotel"
	"github.com/weir/weir/weirtest"
)

func TestSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
		transport, _ := weir.New(weir.Config{
			OnEvent:  weirotel.New(provider).Observe,
			Defaults: weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}},
			Base:     weirtest.New(weirtest.Config{FirstToken: time.Second, Script: weirtest.Always(weirtest.Status(503)).First(1)}),
		})
		ctx, root := provider.Tracer("test").Start(t.Context(), "root")
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.mistral.ai/v1/chat/completions", strings.NewReader(`{"model":"m","messages":[]}`))
		began := time.Now()
		resp, _ := transport.RoundTrip(req)
		resp.Body.Close()

		spans := recorder.Ended()
		var got []string
		for _, s := range spans {
			parent := map[string]string{root.SpanContext().SpanID().String(): "root", spans[2].SpanContext().SpanID().String(): "call"}[s.Parent().SpanID().String()]
			set := attribute.NewSet(s.Attributes()...)
			vendor, _ := set.Value("gen_ai.provider.name")
			output, _ := set.Value("gen_ai.usage.output_tokens")
			got = append(got, fmt.Sprintln(s.Name(), "<", parent, s.StartTime().Sub(began), s.EndTime().Sub(began), s.Status().Code, vendor.AsString(), output.AsInt64(), len(s.Events())))
		}
		want := "chat m < call 0s 0s Error mistral_ai 0 0\nchat m < call 500ms 1.5s Unset mistral_ai 16 0\nweir chat < root 0s 1.5s Unset  0 1\n"
		if strings.Join(got, "") != want {
			t.Errorf("got\n%s", strings.Join(got, ""))
		}
	})
}
