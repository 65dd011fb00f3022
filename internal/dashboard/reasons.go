package dashboard

import (
	"github.com/weir/weir"
)

// This file puts into words why calls were not answered.

// The codes of X-Weir-Reason that matter here.
const (
	reasonBudget       = "budget_exceeded"
	reasonDeadline     = "deadline_exceeded"
	reasonDisabled     = "model_disabled"
	reasonOverloaded   = "overloaded"
	reasonShuttingDown = "shutting_down"
)

// whatHappened words an outcome and its reason, to follow a number of calls.
func whatHappened(outcome Outcome, reason string) string {
	switch outcome {
	case Left:
		return "given up by the caller while waiting"
	case Stopped:
		return "given up by the caller mid-answer"
	case Refused:
		return "refused " + because(reason)
	case Invalid:
		return "invalid " + because(reason)
	}
	return "failed " + because(reason)
}

func because(reason string) string {
	switch reason {
	case reasonBudget:
		return "for a budget"
	case "rate_limited":
		return "for a rate limit"
	case "queue_full":
		return "for a full queue"
	case string(weir.Throttled):
		return "for the provider's rate limit"
	case reasonOverloaded:
		return "for max_connections"
	case reasonShuttingDown:
		return "as the gateway shuts down"
	case reasonDisabled:
		return "for a disabled model"
	case "invalid_api_key":
		return "for a wrong key"
	case "not_found":
		return "for a wrong path"
	case "model_not_found":
		return "for an unknown model"
	case "request_too_large", string(weir.TooLarge):
		return "as too large"
	case "forbidden":
		return "as not allowed"
	case "invalid_request", "unsupported_request":
		return "as written"
	case string(weir.CallerFault):
		return "according to the provider"
	case reasonDeadline:
		return "at the deadline"
	case "upstream_timeout":
		return "on a timeout"
	case "circuit_open":
		return "with no model in service"
	case string(weir.Exhausted):
		return "for the provider's key, credit or quota"
	case "provider_credentials":
		return "for want of credentials"
	case string(weir.Transient):
		return "with the provider unavailable"
	case string(weir.ServerFault):
		return "on the provider's error"
	case "upstream_failed":
		return "on a broken connection or reply"
	}
	return "with " + reason
}
