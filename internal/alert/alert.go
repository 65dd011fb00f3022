// Package alert tells people of incidents: once when one begins, and once when it has ended.
//
// A [Notifier] turns the engine's events into incidents (notifier.go, incident.go). It queues each
// [Alert] for every [Target], and a goroutine for each target delivers them (sender.go, target.go).
package alert

import "time"

// Alert is the news that an incident has begun or ended. It is the body of a plain webhook.
type Alert struct {
	// ID is the same for the beginning and the end, and on every replica.
	ID       string    `json:"id"`
	Status   string    `json:"status"` // firing or resolved
	Kind     string    `json:"kind"`
	Subject  string    `json:"subject"` // a model, a client, or redis
	Severity string    `json:"severity"`
	Summary  string    `json:"summary"`
	Since    time.Time `json:"since"` // when the incident began
	Time     time.Time `json:"time"`  // when this alert was made
}

// The statuses of an alert.
const (
	statusFiring   = "firing"
	statusResolved = "resolved"
)

// The kinds of incident.
const (
	kindModelFailing = "model_failing"
	kindModelParked  = "model_parked"
	kindModelSlow    = "model_slow"
	kindBudget80     = "budget_80"
	kindBudget100    = "budget_100"
	kindRedisLost    = "redis_lost"
)

// The severities. They are PagerDuty's, which accepts no others.
const (
	severityInfo     = "info"
	severityWarning  = "warning"
	severityError    = "error"
	severityCritical = "critical"
)
