package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir"
)

// Log returns an event hook that writes a line for each retry, fallback, change of a model's state
// and failed call. Attempts and answered calls are logged at the debug level.
func Log(log *slog.Logger) func(context.Context, weir.Event) {
	return func(ctx context.Context, e weir.Event) {
		level := logLevel(&e)
		if log.Enabled(ctx, level) {
			log.LogAttrs(ctx, level, logMessage(&e), logAttrs(&e)...)
		}
	}
}

// logLevel keeps warnings for what the operator may have to act on.
func logLevel(e *weir.Event) slog.Level {
	switch e.Kind {
	case weir.EventAttempt:
		return slog.LevelDebug
	case weir.EventCall:
		switch e.Verdict {
		case weir.OK:
			return slog.LevelDebug
		case weir.CallerFault, weir.Abandoned:
			return slog.LevelInfo
		default:
			return slog.LevelWarn
		}
	}
	outOfService := e.Breaker == weir.BreakerOpen || e.Breaker == weir.BreakerParked
	budgetRunningOut := e.Budget.Level > 0
	if outOfService || budgetRunningOut || e.Kind == weir.EventSlow {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

func logMessage(e *weir.Event) string {
	if e.Kind == weir.EventCall && e.Verdict != weir.OK {
		return "call failed"
	}
	return string(e.Kind)
}

// logAttrs returns the fields of e that are set.
func logAttrs(e *weir.Event) []slog.Attr {
	var attrs []slog.Attr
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
	duration := func(key string, d time.Duration) {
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
	duration("wait", e.Wait)
	duration("took", e.Duration)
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
