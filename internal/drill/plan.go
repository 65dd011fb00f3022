package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
)

const (
	realTime = 25 * time.Second // that a drill aims to take
	// Past these, the machine's own delays would show in the results.
	fastest          = 150
	mostCallsASecond = 2400 // of real time, in all drills together
	mostCalls        = 200_000
)

// Plan says what to drill. Zero values choose the defaults.
type Plan struct {
	Config   weir.Config
	Model    string
	Rate     float64 // calls a minute
	Trace    []Arrival
	Duration time.Duration
	Patience time.Duration // of a caller
	Only     []string

	MinAnswered float64 // percent
	MaxP95      time.Duration

	chain []string // the models that a call can reach, first choice first
	route string   // that it follows, if any
}

// Run runs the drills side by side, and tells log how long that will take.
func (p Plan) Run(ctx context.Context, log io.Writer) (*Report, error) {
	if err := p.complete(); err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return len(p.Only) > 0 && !slices.Contains(p.Only, s.name) })
	load := 2 * float64(len(chosen)+9) * p.Rate / 60 // calls a simulated second, at the height of the surge
	speed := max(1, int(min(float64(p.Duration+p.Patience)/float64(realTime), fastest, mostCallsASecond/load)))
	fmt.Fprintf(log, "Running %d drills at %d times real speed, for %v at most...\n", len(chosen), speed, ((p.Duration + p.Patience) / time.Duration(speed)).Round(time.Second))

	report := &Report{Model: p.Model, Models: p.chain, Rate: p.Rate, Seconds: p.Duration.Seconds(), Drills: make([]Result, len(chosen))}
	errs, c := make([]error, len(chosen)), clock.Fast(speed)
	var wg sync.WaitGroup
	for i := range chosen {
		wg.Go(func() { report.Drills[i], errs[i] = p.drill(ctx, c, &chosen[i]) })
	}
	wg.Wait()
	return report, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// complete checks the plan and fills in its defaults.
func (p *Plan) complete() (err error) {
	if p.Config, err = p.Config.Resolve(); err != nil {
		return err
	}
	for _, name := range p.Only {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("there is no drill %q; they are %s", name, strings.Join(Names(), ", "))
		}
	}
	if !(p.Rate >= 0 && p.MinAnswered >= 0 && p.MinAnswered <= 100) || p.Duration < 0 || p.Patience <= 0 || p.MaxP95 < 0 {
		return errors.New("the rate, times and thresholds must be above 0, and a percentage at most 100")
	}
	if err := p.findModels(); err != nil {
		return err
	}
	if p.Trace != nil {
		p.Rate = cmp.Or(p.Rate, Rate(p.Trace))
	} else {
		p.Trace = GenerateTrace(5000, 1)
		p.Rate = cmp.Or(p.Rate, min(60, 0.6*p.capacity()))
	}
	p.Duration = cmp.Or(p.Duration, min(max(3*time.Minute, time.Duration(90/p.Rate*float64(time.Minute))), 40*time.Minute).Round(time.Minute))
	if calls := p.Rate * p.Duration.Minutes(); calls < 5 || calls > mostCalls {
		return fmt.Errorf("%.4g calls a minute for %v make %.0f, and a drill needs from 5 to %d", p.Rate, p.Duration, calls, mostCalls)
	}
	return nil
}

func (p *Plan) findModels() error {
	c := &p.Config
	names := slices.Concat(slices.Sorted(maps.Keys(c.Routes)), slices.DeleteFunc(slices.Sorted(maps.Keys(c.Models)), func(name string) bool { return name == "*" }))
	p.Model = cmp.Or(p.Model, append(names, "any")[0])
	if _, routed := c.Routes[p.Model]; routed {
		p.route = p.Model
	} else if m, listed := c.Models[p.Model]; listed {
		p.route, p.chain = m.Fallback, []string{p.Model}
	} else if m, open := c.Models["*"]; open {
		p.route, p.chain = m.Fallback, []string{"*"}
	} else {
		return fmt.Errorf("there is no route or model %q; they are %s", p.Model, strings.Join(names, ", "))
	}
	others := slices.DeleteFunc(slices.Clone(c.Routes[p.route].Models), func(name string) bool { return slices.Contains(p.chain, name) })
	if c.Routes[p.route].Order == weir.OrderCheapest {
		dearness := func(name string) float64 {
			price := cmp.Or(c.Models[name].Price, &weir.Price{Input: 1e9})
			return price.Input + price.Output
		}
		slices.SortStableFunc(others, func(a, b string) int { return cmp.Compare(dearness(a), dearness(b)) })
	}
	p.chain = append(p.chain, others...)
	return nil
}

// capacity returns about how many generated calls a minute the first model's limits allow.
func (p *Plan) capacity() float64 {
	const tokens, minutes = 1250, 0.05 // of the mean call
	l, most := p.Config.Models[p.chain[0]].Limits, 1e9
	for limit, calls := range map[*int]float64{l.RPM: 1, l.TPM: 1.0 / tokens, l.Concurrency: 1 / minutes} {
		if setting(limit) > 0 {
			most = min(most, float64(*limit)*calls)
		}
	}
	return most
}

func setting[T any](p *T) T { return *cmp.Or(p, new(T)) }
