// Package weirotel turns what a [weir.Transport] does into OpenTelemetry spans:
//
//	t, err := weir.New(weir.Config{OnEvent: weirotel.New(otel.GetTracerProvider()).Observe})
//
// Each call is a span below the one in its request's context, and each attempt a span below that, with
// the GenAI attributes of version 1.41 of the semantic conventions. No span holds a key or a prompt.
package weirotel

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir"
)

// Tracer makes spans of events. It is safe for concurrent use.
type Tracer struct {
	tracer trace.Tracer
	calls  sync.Map // of request ids to spans; every call ends with an event that deletes its own
}

// New returns a Tracer that makes its spans with provider.
func New(provider trace.TracerProvider) *Tracer {
	return &Tracer{tracer: provider.Tracer("github.com/weir/weir", trace.WithSchemaURL(semconv.SchemaURL))}
}

// Observe records an event. It is meant for [weir.Config.OnEvent].
func (t *Tracer) Observe(ctx context.Context, e weir.Event) {
	var call trace.Span
	if found, ok := t.calls.Load(e.RequestID); ok {
		call = found.(trace.Span)
	} else {
		_, call = t.tracer.Start(ctx, strings.TrimSpace("weir "+cmp.Or(e.Operation, "passthrough")+" "+e.Route), trace.WithTimestamp(e.Began))
		t.calls.Store(e.RequestID, call)
	}

	switch e.Kind {
	case weir.EventAttempt:
		_, attempt := t.tracer.Start(trace.ContextWithSpan(ctx, call), operation(&e)+" "+e.Model,
			trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(e.Time.Add(-e.Duration)), trace.WithAttributes(genAI(&e)...))
		end(attempt, &e)
	case weir.EventCall:
		t.calls.Delete(e.RequestID)
		call.SetAttributes(
			attribute.String("weir.request_id", e.RequestID), attribute.String("weir.model", e.Model), attribute.String("weir.route", e.Route),
			attribute.String("weir.client", e.Client), attribute.Int("weir.attempts", e.Attempt), attribute.String("weir.reason", e.Reason))
		end(call, &e)
	default:
		call.AddEvent("weir."+string(e.Kind), trace.WithTimestamp(e.Time), trace.WithAttributes(
			attribute.String("weir.model", e.Model), attribute.String("weir.cause", e.Cause), attribute.Float64("weir.wait", e.Wait.Seconds()),
			attribute.String("weir.next", e.Next), attribute.String("weir.breaker", string(e.Breaker))))
	}
}

func end(span trace.Span, e *weir.Event) {
	span.SetAttributes(attribute.String("weir.verdict", string(e.Verdict)), attribute.String("weir.role", string(e.Role)), attribute.Float64("weir.wait", e.Wait.Seconds()))
	if e.Status != 0 {
		span.SetAttributes(semconv.HTTPResponseStatusCode(e.Status))
	}
	if !e.Usage.Unpriced {
		span.SetAttributes(attribute.Float64("weir.cost_usd", e.Usage.Cost.Dollars()), attribute.Bool("weir.estimated", e.Usage.Estimated))
	}
	if e.Verdict != weir.OK {
		span.SetAttributes(semconv.ErrorTypeKey.String(e.Reason))
		span.SetStatus(codes.Error, e.Cause)
	}
	span.End(trace.WithTimestamp(e.Time))
}

func operation(e *weir.Event) string {
	if e.Operation == "responses" || e.Operation == "messages" {
		return "chat"
	}
	return e.Operation
}

// providerNames has the conventions' names for vendors, where they differ from Weir's.
var providerNames = map[string]string{"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai", "generic": "openai"}

// genAI is for attempts alone, so that a sum over spans counts each token once.
func genAI(e *weir.Event) []attribute.KeyValue {
	u := &e.Usage
	attributes := []attribute.KeyValue{
		semconv.GenAIOperationNameKey.String(operation(e)),
		semconv.GenAIProviderNameKey.String(cmp.Or(providerNames[e.Vendor], e.Vendor)),
		semconv.GenAIRequestModel(e.Model),
		semconv.GenAIRequestStream(e.Stream),
		semconv.GenAIUsageInputTokens(u.Input + u.CacheRead + u.CacheWrite),
		semconv.GenAIUsageOutputTokens(u.Output),
		semconv.GenAIUsageCacheReadInputTokens(u.CacheRead),
		semconv.GenAIUsageCacheCreationInputTokens(u.CacheWrite),
		semconv.GenAIUsageReasoningOutputTokens(u.Reasoning),
		attribute.String("weir.provider", e.Provider),
	}
	if e.FirstToken > 0 {
		attributes = append(attributes, semconv.GenAIResponseTimeToFirstChunk(e.FirstToken.Seconds()))
	}
	return attributes
}
