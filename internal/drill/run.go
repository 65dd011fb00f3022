package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
)

// The clock runs fast enough for the drills to take targetRealTime, unless that would pass one of
// the two maximums. Beyond them, the machine's own delays would show in the results.
const (
	targetRealTime        = 25 * time.Second
	maxSpeed              = 150
	maxCallsPerRealSecond = 2400 // in all drills together
)

// Run runs the drills side by side, and tells log how long that will take. A missed threshold is
// not an error of Run: see [Report.Err].
func (p Plan) Run(ctx context.Context, log io.Writer) (*Report, error) {
	if err := p.complete(); err != nil {
		return nil, err
	}
	chosen := p.chosenScenarios()
	speed := p.speed(len(chosen))
	realTime := p.longestRun() / time.Duration(speed)
	fmt.Fprintf(log, "Running %d drills at %d times real speed, for %v at most...\n",
		len(chosen), speed, realTime.Round(time.Second))

	report := &Report{
		Model:   p.Model,
		Models:  p.chain,
		Rate:    p.Rate,
		Seconds: p.Duration.Seconds(),
		Drills:  make([]Result, len(chosen)),

		Disabled: p.disabledModels(),
		Shares:   p.shares,
	}
	errs := make([]error, len(chosen))
	clk := clock.Fast(speed)
	var wg sync.WaitGroup
	for i := range chosen {
		wg.Go(func() { report.Drills[i], errs[i] = p.drill(ctx, clk, &chosen[i]) })
	}
	wg.Wait()
	return report, cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (p *Plan) chosenScenarios() []scenario {
	var chosen []scenario
	for _, s := range scenarios {
		if len(p.Only) == 0 || slices.Contains(p.Only, s.name) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// longestRun returns how long a drill lasts if its last caller waits for as long as it will.
func (p *Plan) longestRun() time.Duration { return p.Duration + p.Patience }

// speed returns how many times faster than the real one the clock should run, for so many drills at once.
func (p *Plan) speed(drills int) int {
	// Each drill plays its traffic twice, and the load is highest while one of them surges.
	peakCallsPerSecond := 2 * float64(drills+surgeFactor-1) * p.Rate / 60
	bearable := maxCallsPerRealSecond / peakCallsPerSecond
	wanted := float64(p.longestRun()) / float64(targetRealTime)
	return max(1, int(min(wanted, bearable, maxSpeed)))
}
