package batch

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	barWidth  = 20
	lineEvery = 10 * time.Second
)

// display shows the progress of a run.
type display interface {
	show(done int, status func() string)
	// say adds a line that stays.
	say(news string)
	close()
}

func newDisplay(w io.Writer, terminal bool, total, done int) display {
	if terminal {
		return newBarDisplay(w, total, done)
	}
	return &lineDisplay{w: w, total: total, lastShown: time.Now()}
}

// lineDisplay writes a line now and then, for a log.
type lineDisplay struct {
	w         io.Writer
	total     int
	lastShown time.Time
}

func (d *lineDisplay) show(done int, status func() string) {
	if time.Since(d.lastShown) < lineEvery {
		return
	}
	d.lastShown = time.Now()
	fmt.Fprintf(d.w, "%d/%d, %s\n", done, d.total, status())
}

func (d *lineDisplay) say(news string) { fmt.Fprintln(d.w, news) }

func (*lineDisplay) close() {}

// barDisplay keeps a bar up to date on a terminal.
type barDisplay struct {
	screen *mpb.Progress
	bar    *mpb.Bar
	status atomic.Pointer[string] // read by the goroutine that draws the bar
}

func newBarDisplay(w io.Writer, total, done int) *barDisplay {
	d := &barDisplay{screen: mpb.New(mpb.WithOutput(w), mpb.WithWidth(barWidth), mpb.WithAutoRefresh())}
	d.status.Store(new(""))
	status := decor.Any(func(decor.Statistics) string { return *d.status.Load() })
	// A bar that is made with its total ends by itself on reaching it. This one lives until it is closed.
	d.bar = d.screen.AddBar(0, mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")), mpb.AppendDecorators(status))
	d.bar.SetTotal(int64(total), false)
	d.bar.SetCurrent(int64(done))
	return d
}

func (d *barDisplay) show(done int, status func() string) {
	d.status.Store(new(status()))
	d.bar.SetCurrent(int64(done))
}

func (d *barDisplay) say(news string) { fmt.Fprintln(d.screen, news) }

func (d *barDisplay) close() {
	d.bar.Abort(false) // The bar stays on the screen.
	d.screen.Wait()
}
