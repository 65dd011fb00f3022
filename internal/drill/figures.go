package drill

import (
	"encoding/json"
	"fmt"
	"math"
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
	P50      Latency  `json:"p50_seconds"`
	P95      Latency  `json:"p95_seconds"`
	InVain   int      `json:"billed_in_vain"` // calls that a provider began to answer, beyond one for each answer
	Wasted   int      `json:"wasted_calls"`   // calls to providers, beyond one for each answer
	Cost     weir.USD `json:"cost"`
	Unpriced bool     `json:"unpriced"` // whether Cost leaves out a model that was used and has no price
	Timeline []Slice  `json:"timeline"`

	answers int // the number of which Answered is the percentage
}

// Latency is the seconds that answered calls took. Zero means that there were none, and is never shown as a time.
type Latency float64

func (l Latency) String() string {
	if l == 0 {
		return "–"
	}
	return fmt.Sprintf("%.1f s", float64(l))
}

// MarshalJSON writes null for no latency, which a program cannot mistake for a quick answer.
func (l Latency) MarshalJSON() ([]byte, error) {
	if l == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(float64(l))
}

// Slice is the calls that arrived in one of the equal parts of a drill.
type Slice struct {
	Answered int     `json:"answered"`
	Failed   int     `json:"failed"` // openly or silently
	Slowest  Latency `json:"slowest_seconds"`
}

// newFigures sums up the outcome of traffic that lasted for span and was served by the models.
func newFigures(o *Outcome, span time.Duration, models ...simulatedModel) Figures {
	f := Figures{
		Calls:    len(o.calls),
		Answered: percentAnswered(o),
		Broken:   o.Silent,
		P50:      Latency(o.Latency(0.5).Seconds()),
		P95:      Latency(o.Latency(0.95).Seconds()),
		Timeline: timeline(o, span),
		answers:  o.Answered,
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
			part.Slowest = max(part.Slowest, Latency(c.took.Seconds()))
		} else {
			part.Failed++
		}
	}
	return parts
}

// cellTitles are those of [Figures.Cells].
var cellTitles = []string{"Answered", "Broken unseen", "p50", "p95", "Billed in vain", "Cost"}

// Row is one figure of a drill, for both clients.
type Row struct{ Title, Without, With string }

// Rows returns the figures in a table that is narrow enough for a phone.
func (d Result) Rows() []Row {
	without := d.Without.Cells()
	with := d.With.Cells()
	rows := make([]Row, len(cellTitles))
	for i, title := range cellTitles {
		rows[i] = Row{Title: title, Without: without[i], With: with[i]}
	}
	return rows
}

// Cells returns the figures as the table and the page show them.
func (f Figures) Cells() []string {
	return []string{
		percentCell(f.Answered),
		fmt.Sprint(f.Broken),
		f.P50.String(),
		f.P95.String(),
		fmt.Sprint(f.InVain),
		f.costCell(),
	}
}

// percentCell rounds down, so that 100% means every call.
func percentCell(percent float64) string { return fmt.Sprintf("%.1f%%", math.Floor(percent*10)/10) }

func (f Figures) costCell() string {
	known := fmt.Sprintf("$%.2f", f.Cost.Dollars())
	if f.Cost > 0 && f.Cost < weir.Dollar/100 {
		known = "<$0.01"
	}
	switch {
	case !f.Unpriced:
		return known
	case f.Cost == 0:
		return "unpriced"
	default:
		return known + "+?"
	}
}
