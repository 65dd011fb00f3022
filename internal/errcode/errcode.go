// Package errcode names the codes of Weir's own errors, as they appear in an error's body, in X-Weir-Reason and
// in events. The engine and the gateway give them, and the dashboard and the commands read them. Callers depend
// on them too, so none may change.
package errcode

// The request cannot be served as it is written.
const (
	Invalid     = "invalid_request"
	Unsupported = "unsupported_request"
	TooLarge    = "request_too_large"
	NoModel     = "model_not_found"
	NoPath      = "not_found"
)

// The caller is not allowed it.
const (
	WrongKey  = "invalid_api_key"
	Forbidden = "forbidden"
	Budget    = "budget_exceeded"
)

// There is no room for it just now.
const (
	QueueFull    = "queue_full"
	RateLimited  = "rate_limited"
	Overloaded   = "overloaded"
	ShuttingDown = "shutting_down"
)

// A model has been passed over.
const (
	CircuitOpen = "circuit_open"
	Disabled    = "model_disabled"
	Slow        = "slow"
	TooSmall    = "context_too_small"
)

// Something has failed.
const (
	Deadline        = "deadline_exceeded"
	UpstreamTimeout = "upstream_timeout"
	UpstreamFailed  = "upstream_failed"
	Credentials     = "provider_credentials"
	NoHistory       = "history_unavailable"
)
