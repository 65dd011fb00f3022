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

// tracing exports spans by OTLP.
type tracing struct {
	*weirotel.Tracer
	provider *sdk.TracerProvider
}

// newTracing returns nil unless the standard variables ask for an exporter.
func newTracing(log *slog.Logger) (*tracing, error) {
	otlp := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	if exporter == "none" || exporter == "" && otlp("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	if kind := cmp.Or(exporter, "otlp") + " over " + cmp.Or(otlp("PROTOCOL"), "http/protobuf"); kind != "otlp over http/protobuf" {
		return nil, fmt.Errorf("the OTEL_ variables ask for traces by %s, and Weir has only otlp over http/protobuf", kind)
	}
	client, err := otlptracehttp.New(context.Background())
	if err != nil {
		return nil, err
	}
	about, err := resource.New(context.Background(), resource.WithAttributes(semconv.ServiceName("weir")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces not exported", "cause", err) }))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(client), sdk.WithResource(about))
	return &tracing{weirotel.New(provider), provider}, nil
}

// join makes the call part of the caller's trace.
func (*tracing) join(r *http.Request) *http.Request {
	return r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)))
}

func (t *tracing) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // a collector that is down is no reason for a failing exit status
	return nil
}
