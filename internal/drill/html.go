package drill

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
)

// page is the template of the report. The rest of this file is exported only so that it can use it.
//
//go:embed report.html
var page string

// HTML writes the report as one page that loads nothing.
func (r *Report) HTML(w io.Writer) error {
	return template.Must(template.New("report").Parse(page)).Execute(w, r)
}

// Scale is what the full height of a chart stands for. Both charts of a drill share one, so that they
// can be compared. Its fields are at least 1, because heights are divided by them.
type Scale struct {
	Calls   int
	Seconds Latency
}

// Chart is one client's timeline.
type Chart struct {
	Title string
	Bars  []Bar
	// HasAnswers is false if every call failed, so that there is no latency to draw.
	HasAnswers bool
}

// Bar is a Slice, with the heights that it is drawn at in percent of its chart's.
type Bar struct {
	Slice
	AnsweredHeight, FailedHeight, SlowestHeight float64
}

// Scale returns the most calls and the slowest answer in any slice of either timeline.
func (d Result) Scale() Scale {
	scale := Scale{Calls: 1, Seconds: 1}
	for _, s := range slices.Concat(d.Without.Timeline, d.With.Timeline) {
		scale.Calls = max(scale.Calls, s.Answered+s.Failed)
		scale.Seconds = max(scale.Seconds, s.Slowest)
	}
	return scale
}

// Charts returns both timelines, to one scale.
func (d Result) Charts() []Chart {
	scale := d.Scale()
	return []Chart{
		{Title: "Without Weir", Bars: scale.bars(d.Without.Timeline), HasAnswers: d.Without.answers > 0},
		{Title: "With Weir", Bars: scale.bars(d.With.Timeline), HasAnswers: d.With.answers > 0},
	}
}

func (scale Scale) bars(timeline []Slice) []Bar {
	bars := make([]Bar, len(timeline))
	for i, s := range timeline {
		bars[i] = Bar{
			Slice:          s,
			AnsweredHeight: 100 * float64(s.Answered) / float64(scale.Calls),
			FailedHeight:   100 * float64(s.Failed) / float64(scale.Calls),
			SlowestHeight:  100 * float64(s.Slowest/scale.Seconds),
		}
	}
	return bars
}
