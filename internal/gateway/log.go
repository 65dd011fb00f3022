package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir"
)

// Log returns an event hook that writes a line for each retry, fallback, change of a breaker and
// failed call. Attempts and answered calls are logged at the debug level.
func Log(log *slog.Logger) func(context.Context, weir.Event) {
	return func(ctx context.Context, e weir.Event) {
		level, message := slog.LevelInfo, string(e.Kind)
		switch {
		case e.Kind == weir.EventAttempt, e.Kind == weir.EventCall && e.Verdict == weir.OK:
			level = slog.LevelDebug
		case e.Kind == weir.EventCall:
			message = "call failed"
			if e.Verdict != weir.CallerFault && e.Verdict != weir.Abandoned {
				level = slog.LevelWarn
			}
		case e.Breaker == weir.BreakerOpen, e.Breaker == weir.BreakerParked, e.Budget.Level > 0:
			level = slog.LevelWarn
		}
		if log.Enabled(ctx, level) {
			log.LogAttrs(ctx, level, message, attributes(&e)...)
		}
	}
}

func attributes(e *weir.Event) (attrs []slog.Attr) {
	text := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	number := func(key string, value int) {
		if value != 0 {
			attrs = append(attrs, slog.Int(key, value))
		}
	}
	span := func(key string, d time.Duration) {
		if d != 0 {
			text(key, d.Round(time.Millisecond).String())
		}
	}
	text("request", e.RequestID)
	text("client", e.Client)
	text("route", e.Route)
	text("model", e.Model)
	text("provider", e.Provider)
	text("state", string(e.Breaker))
	text("next", e.Next)
	number("attempt", e.Attempt)
	text("verdict", string(e.Verdict))
	if e.Reason != string(e.Verdict) {
		text("reason", e.Reason)
	}
	number("status", e.Status)
	span("wait", e.Wait)
	span("took", e.Duration)
	number("input_tokens", e.Usage.Input+e.Usage.CacheRead+e.Usage.CacheWrite)
	number("output_tokens", e.Usage.Output)
	if e.Usage.Cost > 0 {
		text("cost", e.Usage.Cost.String())
	}
	if e.Kind == weir.EventBudget {
		text("spent", e.Budget.Spent.String())
		text("budget", e.Budget.Limit.String())
	}
	text("cause", e.Cause)
	return attrs
}
