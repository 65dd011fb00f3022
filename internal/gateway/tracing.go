package gateway

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/weir/weir/weirotel"
)

const (
	supportedExporter = "otlp over http/protobuf"
	traceFlushTimeout = 2 * time.Second // how long closing waits for the last spans to be sent
)

// tracing turns the engine's events into spans, and exports them in batches by OTLP. It is configured
// by OpenTelemetry's standard environment variables alone, and so a reload does not change it.
type tracing struct {
	*weirotel.Tracer
	provider *sdk.TracerProvider
}

// newTracing returns nil unless the environment asks for traces.
func newTracing(log *slog.Logger) (*tracing, error) {
	asked := askedExporter()
	if asked == "" {
		return nil, nil
	}
	if asked != supportedExporter {
		return nil, fmt.Errorf("the OTEL_ variables ask for traces by %s, and Weir has only %s",
			asked, supportedExporter)
	}

	exporter, err := otlptracehttp.New(context.Background())
	if err != nil {
		return nil, err
	}
	service, err := resource.New(context.Background(),
		resource.WithAttributes(semconv.ServiceName("weir")),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(), // This comes last, so that OTEL_SERVICE_NAME overrides the name.
	)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("traces not exported", "cause", err)
	}))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &tracing{Tracer: weirotel.New(provider), provider: provider}, nil
}

// askedExporter returns the exporter and protocol that the environment asks for, or "" for none.
func askedExporter() string {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	disabled := exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
	configured := exporter != "" || otlpSetting("ENDPOINT") != ""
	if disabled || !configured {
		return ""
	}
	return cmp.Or(exporter, "otlp") + " over " + cmp.Or(otlpSetting("PROTOCOL"), "http/protobuf")
}

// otlpSetting reads the variable for traces, or failing that the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// join makes the call part of the caller's trace.
func (*tracing) join(r *http.Request) *http.Request {
	ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	return r.WithContext(ctx)
}

func (t *tracing) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), traceFlushTimeout)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // A collector that is down is no reason for a failing exit status.
	return nil
}
