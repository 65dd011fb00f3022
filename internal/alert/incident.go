package alert

import (
	"crypto/sha256"
	"fmt"
	"time"
)

const (
	// quietPeriod is how long all must have been well for an incident to end, so that a flapping breaker
	// makes one incident and not many.
	quietPeriod = time.Minute

	// breakerMemory is how long a breaker that has opened, and not closed, holds an incident open against
	// other signs of health. Each caller's key has a breaker of its own, and one whose caller never
	// returns will never close.
	breakerMemory = 5 * quietPeriod
)

// key identifies an incident. Only one with a given key is open at a time.
type key struct{ kind, subject string }

func failingKey(model string) key { return key{kind: kindModelFailing, subject: model} }
func parkedKey(model string) key  { return key{kind: kindModelParked, subject: model} }
func slowKey(model string) key    { return key{kind: kindModelSlow, subject: model} }

func (k key) isAboutModel() bool {
	return k.kind == kindModelFailing || k.kind == kindModelParked || k.kind == kindModelSlow
}

// alertID depends on nothing but the key, so that every replica gives an incident the same one.
func (k key) alertID() string {
	return fmt.Sprintf("weir-%s-%.6x", k.kind, sha256.Sum256([]byte(k.subject)))
}

// incident is a trouble that has been announced, and not yet resolved. It is in one of two states. While
// the trouble lasts, endsAt is zero. A sign of health sets endsAt, and more trouble clears it again. If
// that time is reached, the incident is resolved. A budget's end is known from the start: it is when the
// budget renews.
//
// The Notifier's mutex guards every incident.
type incident struct {
	firing Alert // as it was announced
	endsAt time.Time

	// breakerOpenedAt is when a breaker of the model last opened. It is zero if one has closed since.
	breakerOpenedAt time.Time
}

func newIncident(k key, severity, summary string, now time.Time) *incident {
	return &incident{firing: Alert{
		ID:       k.alertID(),
		Status:   statusFiring,
		Kind:     k.kind,
		Subject:  k.subject,
		Severity: severity,
		Summary:  summary,
		Since:    now,
		Time:     now,
	}}
}

// endAfterQuiet starts the quiet period, unless the incident is already due to end.
func (i *incident) endAfterQuiet(now time.Time) {
	if i.endsAt.IsZero() {
		i.endsAt = now.Add(quietPeriod)
	}
}

func (i *incident) hasOpenBreaker(now time.Time) bool {
	return now.Sub(i.breakerOpenedAt) <= breakerMemory
}

func (i *incident) hasEnded(now time.Time) bool {
	return !i.endsAt.IsZero() && !now.Before(i.endsAt)
}

// resolved returns the alert that says that the incident is over.
func (i *incident) resolved(now time.Time) Alert {
	a := i.firing
	a.Status = statusResolved
	a.Time = now
	a.Summary = fmt.Sprintf("Over after %v: %s", now.Sub(a.Since).Round(time.Second), a.Summary)
	return a
}
