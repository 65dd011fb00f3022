package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

// modelsInStatus is how many the line of progress has room for. The summary has all.
const modelsInStatus = 3

// cost is an amount of money, as far as it is known.
type cost struct {
	amount   weir.USD
	unpriced bool // it leaves out some calls, whose models have no price
}

func (c *cost) add(other cost) {
	c.amount += other.amount
	c.unpriced = c.unpriced || other.unpriced
}

func (c *cost) String() string { return costText(c.amount, c.unpriced) }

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

// tally counts rows and their cost. A row is answered or failed once its result is written.
type tally struct {
	answered int
	failed   int
	cost     cost
}

func (t *tally) done() int { return t.answered + t.failed }

func (t *tally) count(r *result) {
	if r.Error != nil {
		t.failed++
	} else {
		t.answered++
	}
}

// progress counts over all runs of a job, in all and by model.
type progress struct {
	tally
	total   int
	byModel map[string]*tally // one for each model in the output, at most
}

func (p *progress) left() int { return p.total - p.done() }

func (p *progress) of(model string) *tally {
	if p.byModel == nil {
		p.byModel = map[string]*tally{}
	}
	if p.byModel[model] == nil {
		p.byModel[model] = new(tally)
	}
	return p.byModel[model]
}

func (p *progress) count(r *result) {
	p.tally.count(r)
	if wasSent := r.Weir.Model != ""; wasSent {
		p.of(r.Weir.Model).count(r)
	}
}

func (p *progress) addCost(model string, c cost) {
	p.cost.add(c)
	if c != (cost{}) {
		p.of(model).cost.add(c)
	}
}

// addReceipt counts what a result of an earlier run cost.
func (p *progress) addReceipt(r *receipt) {
	own := cost{amount: r.Cost, unpriced: r.Unpriced}
	for model, amount := range r.Elsewhere {
		p.addCost(model, cost{amount: amount})
		own.amount -= amount
	}
	p.addCost(r.Model, own)
}

// modelsByUse returns the models that have rows or cost, with the most answers first.
func (p *progress) modelsByUse() []string {
	return slices.SortedFunc(maps.Keys(p.byModel), func(a, b string) int {
		return cmp.Or(p.byModel[b].answered-p.byModel[a].answered, cmp.Compare(a, b))
	})
}

// summary is what ends a run: a line for the job, and one for each model.
func (r *runner) summary() string {
	took := time.Since(r.began).Round(100 * time.Millisecond)
	lines := []string{fmt.Sprintf("%d rows: %d answered, %d failed, %d left. This run did %d in %v. Cost in all: %v.",
		r.total, r.answered, r.failed, r.left(), r.done()-r.doneBefore, took, &r.cost)}
	for _, model := range r.modelsByUse() {
		t := r.byModel[model]
		lines = append(lines, fmt.Sprintf("  %q: %d answered, %d failed, %v", model, t.answered, t.failed, &t.cost))
	}
	return strings.Join(lines, "\n")
}

// status is the words beside the count of rows, while a run lasts.
func (r *runner) status() string {
	var parts []string
	if doneNow := r.done() - r.doneBefore; doneNow > 0 {
		perSecond := float64(doneNow) / time.Since(r.began).Seconds()
		timeLeft := time.Duration(float64(r.left())/perSecond) * time.Second
		parts = append(parts, fmt.Sprintf("%.0f/min", 60*perSecond), timeLeft.String()+" left")
	}
	models := r.modelsByUse()
	for _, model := range models[:min(len(models), modelsInStatus)] {
		t := r.byModel[model]
		parts = append(parts, fmt.Sprintf("%d by %q for %v", t.answered, model, &t.cost))
	}
	if len(models) != 1 {
		parts = append(parts, r.cost.String()+" in all")
	}
	if r.failed > 0 {
		parts = append(parts, fmt.Sprint(r.failed, " failed"))
	}
	if r.tasks > 0 {
		parts = append(parts, "waiting for "+r.waitingFor())
	}
	return strings.Join(parts, ", ")
}

// waitingFor names what holds the run up.
func (r *runner) waitingFor() string {
	for _, m := range r.engine.Snapshot().Models {
		h := r.models[m.Model]
		switch {
		case h != nil && h.isDown() && len(r.held) > 0:
			return fmt.Sprintf("%q to come back", m.Model)
		case m.Waiting > 0:
			return fmt.Sprintf("the quota of %q", m.Model)
		}
	}
	if r.lastFailure != "" {
		return fmt.Sprintf("a retry after %q", r.lastFailure)
	}
	if r.inFlight == 0 {
		return "a retry"
	}
	return fmt.Sprint(r.inFlight, " answers")
}
