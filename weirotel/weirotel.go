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

	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir"
)

// scopeName is the name of the instrumentation scope that the spans belong to.
const scopeName = "github.com/weir/weir"

// Tracer makes spans of events. Events report what has already happened, so spans are made after the
// fact, with the times that the events carry. It is safe for concurrent use.
type Tracer struct {
	tracer trace.Tracer
	// calls maps the request id of each call in progress to its span. A call's first event adds the
	// entry and its last, which is always an EventCall, deletes it.
	calls sync.Map
}

// New returns a Tracer that makes its spans with provider.
func New(provider trace.TracerProvider) *Tracer {
	return &Tracer{tracer: provider.Tracer(scopeName, trace.WithSchemaURL(semconv.SchemaURL))}
}

// Observe records an event. It is meant for [weir.Config.OnEvent].
func (t *Tracer) Observe(ctx context.Context, e weir.Event) {
	call := t.callSpan(ctx, &e)
	switch e.Kind {
	case weir.EventAttempt:
		t.recordAttempt(trace.ContextWithSpan(ctx, call), &e)
	case weir.EventCall:
		t.calls.Delete(e.RequestID)
		call.SetAttributes(callAttributes(&e)...)
		endSpan(call, &e)
	default:
		call.AddEvent("weir."+string(e.Kind),
			trace.WithTimestamp(e.Time),
			trace.WithAttributes(spanEventAttributes(&e)...),
		)
	}
}

// callSpan returns the span of an event's call, and starts it if this is the call's first event.
func (t *Tracer) callSpan(ctx context.Context, e *weir.Event) trace.Span {
	if span, ok := t.calls.Load(e.RequestID); ok {
		return span.(trace.Span)
	}
	operation := cmp.Or(e.Operation, "passthrough")
	name := strings.TrimSpace("weir " + operation + " " + e.Route) // A call may have no route.
	_, span := t.tracer.Start(ctx, name, trace.WithTimestamp(e.Began))
	t.calls.Store(e.RequestID, span)
	return span
}

// recordAttempt makes the whole span of an attempt that has ended, below the span in ctx.
func (t *Tracer) recordAttempt(ctx context.Context, e *weir.Event) {
	_, span := t.tracer.Start(ctx, operationName(e)+" "+providerModel(e),
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithTimestamp(e.Time.Add(-e.Duration)),
		trace.WithAttributes(attemptAttributes(e)...),
	)
	endSpan(span, e)
}

// endSpan ends the span of an attempt or a call, with the outcome that its event reports.
func endSpan(span trace.Span, e *weir.Event) {
	span.SetAttributes(outcomeAttributes(e)...)
	if e.Verdict != weir.OK {
		span.SetStatus(codes.Error, e.Cause)
	}
	span.End(trace.WithTimestamp(e.Time))
}
