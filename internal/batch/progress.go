package batch

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir"
)

// progress counts over all runs of a job. A row is answered or failed once its result is written.
type progress struct {
	total    int
	answered int
	failed   int
	cost     weir.USD
	unpriced bool // cost leaves out some calls, whose models have no price
}

func (p *progress) done() int { return p.answered + p.failed }

func (p *progress) left() int { return p.total - p.done() }

func (p *progress) count(r *result) {
	if r.Error != nil {
		p.failed++
	} else {
		p.answered++
	}
}

func (p *progress) addCost(cost weir.USD, unpriced bool) {
	p.cost += cost
	p.unpriced = p.unpriced || unpriced
}

func costText(cost weir.USD, unpriced bool) string {
	text := fmt.Sprintf("$%.2f", cost.Dollars())
	if cost < weir.Dollar {
		text = fmt.Sprintf("$%.4f", cost.Dollars())
	}
	switch {
	case unpriced && cost == 0:
		return "unpriced"
	case unpriced:
		return text + " + unpriced"
	}
	return text
}

// summary is the line that ends a run.
func (r *runner) summary() string {
	took := time.Since(r.began).Round(100 * time.Millisecond)
	return fmt.Sprintf("%d rows: %d answered, %d failed, %d left. This run did %d in %v. Cost in all: %s.",
		r.total, r.answered, r.failed, r.left(), r.done()-r.doneBefore, took, costText(r.cost, r.unpriced))
}

// status is the words beside the count of rows, while a run lasts.
func (r *runner) status() string {
	var parts []string
	if doneNow := r.done() - r.doneBefore; doneNow > 0 {
		perSecond := float64(doneNow) / time.Since(r.began).Seconds()
		timeLeft := time.Duration(float64(r.left())/perSecond) * time.Second
		parts = append(parts, fmt.Sprintf("%.0f/min", 60*perSecond), timeLeft.String()+" left")
	}
	parts = append(parts, costText(r.cost, r.unpriced))
	if r.failed > 0 {
		parts = append(parts, fmt.Sprint(r.failed, " failed"))
	}
	if r.inFlight > 0 || len(r.backingOff) > 0 {
		parts = append(parts, "waiting for "+r.waitingFor())
	}
	return strings.Join(parts, ", ")
}

// waitingFor names what holds the run up.
func (r *runner) waitingFor() string {
	failing := r.lastFailure != ""
	for _, m := range r.engine.Snapshot().Models {
		switch {
		case failing && !m.Disabled && m.Breaker != weir.BreakerClosed:
			return fmt.Sprintf("%q to come back", m.Model)
		case m.Waiting > 0:
			return fmt.Sprintf("the quota of %q", m.Model)
		}
	}
	if failing {
		return fmt.Sprintf("a retry after %q", r.lastFailure)
	}
	return fmt.Sprint(r.inFlight, " answers")
}
