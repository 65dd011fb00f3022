package drill

import (
	"fmt"
	"time"

	"github.com/weir/weir"
)

// timelineSlices is the number of equal parts into which a drill's time is divided.
const timelineSlices = 30

// Figures are how one client fared in one drill. InVain, Wasted and Cost are counted by the
// providers, and the rest by the callers.
type Figures struct {
	Calls    int      `json:"calls"`
	Answered float64  `json:"answered_percent"`
	Broken   int      `json:"broken_but_passed_as_whole"`
	P50      float64  `json:"p50_seconds"`
	P95      float64  `json:"p95_seconds"`
	InVain   int      `json:"billed_in_vain"` // calls that a provider began to answer, beyond one for each answer
	Wasted   int      `json:"wasted_calls"`   // calls to providers, beyond one for each answer
	Cost     weir.USD `json:"cost"`
	Unpriced bool     `json:"unpriced"` // whether Cost leaves out a model that was used and has no price
	Timeline []Slice  `json:"timeline"`
}

// Slice is the calls that arrived in one of the equal parts of a drill.
type Slice struct {
	Answered int     `json:"answered"`
	Failed   int     `json:"failed"` // openly or silently
	Slowest  float64 `json:"slowest_seconds"`
}

// newFigures sums up the outcome of traffic that lasted for span and was served by the models.
func newFigures(o *Outcome, span time.Duration, models ...simulatedModel) Figures {
	f := Figures{
		Calls:    len(o.calls),
		Answered: percentAnswered(o),
		Broken:   o.Silent,
		P50:      o.Latency(0.5).Seconds(),
		P95:      o.Latency(0.95).Seconds(),
		Timeline: timeline(o, span),
	}
	providerCalls := 0
	billedCalls := 0
	for _, m := range models {
		stats := m.provider.Stats()
		providerCalls += stats.Calls
		billedCalls += m.billed()
		switch {
		case m.price != nil:
			f.Cost += m.price.Cost(weir.Usage{Input: stats.InputTokens, Output: stats.OutputTokens})
		case stats.InputTokens > 0:
			f.Unpriced = true
		}
	}
	f.InVain = billedCalls - o.Answered
	f.Wasted = providerCalls - o.Answered
	return f
}

func percentAnswered(o *Outcome) float64 {
	return 100 * float64(o.Answered) / float64(len(o.calls))
}

// timeline groups the calls by their time of arrival.
func timeline(o *Outcome, span time.Duration) []Slice {
	parts := make([]Slice, timelineSlices)
	for _, c := range o.calls {
		i := min(int(c.at*timelineSlices/span), timelineSlices-1)
		part := &parts[i]
		if c.ending == answered {
			part.Answered++
			part.Slowest = max(part.Slowest, c.took.Seconds())
		} else {
			part.Failed++
		}
	}
	return parts
}

// Columns returns the titles of [Figures.Cells].
func (*Report) Columns() []string {
	return []string{"Answered", "Broken unseen", "p50", "p95", "Billed in vain", "Cost"}
}

// Cells returns the figures as the table and the page show them.
func (f Figures) Cells() []string {
	return []string{
		percentCell(f.Answered),
		fmt.Sprint(f.Broken),
		secondsCell(f.P50),
		secondsCell(f.P95),
		fmt.Sprint(f.InVain),
		f.costCell(),
	}
}

func percentCell(percent float64) string { return fmt.Sprintf("%.1f%%", percent) }

func secondsCell(seconds float64) string { return fmt.Sprintf("%.1f s", seconds) }

func (f Figures) costCell() string {
	known := fmt.Sprintf("$%.2f", f.Cost.Dollars())
	switch {
	case !f.Unpriced:
		return known
	case f.Cost == 0:
		return "unpriced"
	default:
		return known + "+?"
	}
}
