package dashboard

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
)

// This file puts into words why calls were not answered.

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
	case errcode.Budget:
		return "for a budget"
	case errcode.RateLimited:
		return "for a rate limit"
	case errcode.QueueFull:
		return "for a full queue"
	case string(weir.Throttled):
		return "for the provider's rate limit"
	case errcode.Overloaded:
		return "for max_connections"
	case errcode.ShuttingDown:
		return "as the gateway shuts down"
	case errcode.Disabled:
		return "for a disabled model"
	case errcode.WrongKey:
		return "for a wrong key"
	case errcode.NoPath:
		return "for a wrong path"
	case errcode.NoModel:
		return "for an unknown model"
	case errcode.TooLarge, string(weir.TooLarge):
		return "as too large"
	case errcode.Forbidden:
		return "as not allowed"
	case errcode.Invalid, errcode.Unsupported:
		return "as written"
	case string(weir.CallerFault):
		return "according to the provider"
	case errcode.Deadline:
		return "at the deadline"
	case errcode.UpstreamTimeout:
		return "on a timeout"
	case errcode.CircuitOpen:
		return "with no model in service"
	case string(weir.Exhausted):
		return "for the provider's key, credit or quota"
	case errcode.Credentials:
		return "for want of credentials"
	case string(weir.Transient):
		return "with the provider unavailable"
	case string(weir.ServerFault):
		return "on the provider's error"
	case errcode.UpstreamFailed:
		return "on a broken connection or reply"
	}
	return "with " + reason
}
