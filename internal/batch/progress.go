package batch

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/weir/weir"
)

const plainEvery = 10 * time.Second

// progress counts over all runs of a job.
type progress struct {
	total, answered, failed int
	cost                    weir.USD
	unpriced                bool
}

func (p *progress) count(r *result) state {
	if r.Error != nil {
		p.failed++
		return failed
	}
	p.answered++
	return answered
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

func (r *runner) summary() string {
	return fmt.Sprintf("%d rows: %d answered, %d failed, %d left. This run did %d in %v. Cost in all: %s.", r.total, r.answered, r.failed,
		r.total-r.answered-r.failed, r.answered+r.failed-r.before, time.Since(r.began).Round(100*time.Millisecond), costText(r.cost, r.unpriced))
}

func (r *runner) status() string {
	var parts []string
	if rate := float64(r.answered+r.failed-r.before) / time.Since(r.began).Seconds(); r.answered+r.failed > r.before {
		left := time.Duration(float64(r.total-r.answered-r.failed)/rate) * time.Second
		parts = append(parts, fmt.Sprintf("%.0f/min", 60*rate), left.String()+" left")
	}
	if parts = append(parts, costText(r.cost, r.unpriced)); r.failed > 0 {
		parts = append(parts, fmt.Sprint(r.failed, " failed"))
	}
	if r.inFlight+len(r.paused) > 0 {
		parts = append(parts, "waiting for "+r.obstacle())
	}
	return strings.Join(parts, ", ")
}

func (r *runner) obstacle() string {
	for _, m := range r.engine.Snapshot().Models {
		switch {
		case m.Breaker != weir.BreakerClosed && r.trouble != "":
			return fmt.Sprintf("%q to come back", m.Model)
		case m.Waiting > 0:
			return fmt.Sprintf("the quota of %q", m.Model)
		}
	}
	if r.trouble != "" {
		return fmt.Sprintf("a retry after %q", r.trouble)
	}
	return fmt.Sprint(r.inFlight, " answers")
}

// display shows progress: as a bar on a terminal, and elsewhere as a line now and then.
type display struct {
	w      io.Writer
	total  int
	shown  time.Time
	screen *mpb.Progress // nil off a terminal
	bar    *mpb.Bar
	status atomic.Pointer[string]
}

func newDisplay(w io.Writer, terminal bool, total, done int) *display {
	d := &display{w: w, total: total, shown: time.Now()}
	if d.status.Store(new("")); terminal {
		d.screen = mpb.New(mpb.WithOutput(w), mpb.WithWidth(20), mpb.WithAutoRefresh())
		// With no total given, the bar lives until it is closed.
		d.bar = d.screen.AddBar(0, mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *d.status.Load() })))
		d.bar.SetTotal(int64(total), false)
		d.bar.SetCurrent(int64(done))
	}
	return d
}

func (d *display) show(done int, status string) {
	if d.screen != nil {
		d.status.Store(&status)
		d.bar.SetCurrent(int64(done))
	} else if time.Since(d.shown) >= plainEvery {
		d.shown = time.Now()
		fmt.Fprintf(d.w, "%d/%d, %s\n", done, d.total, status)
	}
}

func (d *display) close() {
	if d.screen != nil {
		d.bar.Abort(false)
		d.screen.Wait()
	}
}
