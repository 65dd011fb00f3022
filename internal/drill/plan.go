package drill

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices/quote"
)

// The default traffic is generated, at a rate that the first model's limits can carry with room to
// spare. It lasts long enough to hold defaultCalls, within bounds.
const (
	generatedRows      = 5000
	maxDefaultRate     = 60  // calls a minute
	defaultUtilisation = 0.6 // of what the limits allow

	defaultCalls       = 90
	minDefaultDuration = 3 * time.Minute
	maxDefaultDuration = 40 * time.Minute
)

// A drill is refused unless its traffic, before any surge, has this many calls.
const (
	minCalls = 5
	maxCalls = 200_000
)

// Plan says what to drill. Patience must be set, and every other field may be left zero.
type Plan struct {
	Config weir.Config
	// Model is the route or model to call. Empty means the first by name of the routes that no other
	// lists, or else the first model.
	Model string
	// Format is the wire format of the calls.
	Format Format
	// Rate is in calls a minute. Zero means the rate of Trace, or without one a rate that the first
	// model's limits can carry.
	Rate float64
	// Trace gives the sizes and spacing of calls, and is stretched to Rate. Nil means a generated one.
	Trace []Arrival
	// Duration is how long calls keep arriving. Zero means three minutes, or more at a low rate.
	Duration time.Duration
	// Patience is how long a caller waits before it leaves.
	Patience time.Duration
	// Only names the drills to run. Empty means all of [Names].
	Only []string

	// MinAnswered, a percentage, and MaxP95 are thresholds that each drill must meet with Weir.
	// Zero means no threshold.
	MinAnswered float64
	MaxP95      time.Duration

	// These are derived from Config and Model by findModels.
	chain []string // the models that a call can reach, the one that misbehaves first; never empty
	route string   // the route that a call follows, if any
	// shares has the percentage of the calls that each model gets, if weights decide that.
	shares map[string]float64
}

// complete checks the plan and fills in its defaults.
func (p *Plan) complete() error {
	resolved, err := p.Config.Resolve()
	if err != nil {
		return err
	}
	// The simulated providers have hosts of their own, so prices are looked up while the real ones are known.
	book, err := quote.Open(resolved)
	if err != nil {
		return err
	}
	p.Config = book.Config(p.Model)
	if err := p.validate(); err != nil {
		return err
	}
	if err := p.findModels(); err != nil {
		return err
	}
	p.completeTraffic()

	calls := p.Rate * p.Duration.Minutes()
	if calls < minCalls || calls > maxCalls {
		return fmt.Errorf("%.4g calls a minute for %v make %.0f, and a drill needs from %d to %d",
			p.Rate, p.Duration, calls, minCalls, maxCalls)
	}
	return nil
}

func (p *Plan) validate() error {
	for _, name := range p.Only {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("there is no drill %q; they are %s", name, strings.Join(Names(), ", "))
		}
	}
	// The conditions say what is valid, so that a NaN fails them.
	validRate := p.Rate >= 0
	validPercentage := p.MinAnswered >= 0 && p.MinAnswered <= 100
	validTimes := p.Duration >= 0 && p.Patience > 0 && p.MaxP95 >= 0
	if !validRate || !validPercentage || !validTimes {
		return errors.New("the rate, times and thresholds must be above 0, and a percentage at most 100")
	}
	return p.Format.validate()
}

// findModels fills in Model, and works out the route and the chain of models that a call to it follows.
func (p *Plan) findModels() error {
	names := callableNames(&p.Config)
	if p.Model == "" {
		p.Model = defaultModel(&p.Config, names)
	}

	p.chain = p.Config.ModelsFor(p.Model)
	routeKey := prefix.Match(p.Config.Routes, p.Model)
	modelKey := prefix.Match(p.Config.Models, p.Model)
	switch {
	case routeKey == "" && modelKey == "":
		return fmt.Errorf("there is no route or model %q; they are %s", p.Model, strings.Join(names, ", "))
	case len(p.chain) == 0:
		return fmt.Errorf("every model that could serve %q is disabled", p.Model)
	case routeKey == p.Model, modelKey != p.Model && len(routeKey) >= len(modelKey):
		p.route = routeKey
	default:
		p.route = p.Config.Models[modelKey].Fallback
		if !p.Config.Models[modelKey].Disabled {
			return nil // It gets every call first, whatever the weights in its fallback.
		}
	}
	p.shares = sharesOf(&p.Config, p.route)
	p.chain = largestFirst(p.chain, p.shares)
	return nil
}

// disabledModels returns those that a call would reach if they were enabled.
func (p *Plan) disabledModels() []string {
	enabled := weir.Config{Routes: p.Config.Routes, Models: map[string]weir.Model{}}
	for name, m := range p.Config.Models {
		m.Disabled = false
		enabled.Models[name] = m
	}
	return slices.DeleteFunc(enabled.ModelsFor(p.Model), func(name string) bool { return slices.Contains(p.chain, name) })
}

// defaultModel returns the first of the names that has a model in service, or else a name that a prefix takes.
// It passes over the routes that lie within others, since callers are likelier to ask for the outer ones.
func defaultModel(c *weir.Config, names []string) string {
	const madeUp = "any"
	choices := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isInnerRoute(c, name) })
	for _, key := range slices.Sorted(maps.Keys(c.Models)) {
		if start, isPrefix := strings.CutSuffix(key, prefix.Any); isPrefix {
			choices = append(choices, start+madeUp)
		}
	}
	for _, name := range choices {
		if len(c.ModelsFor(name)) > 0 {
			return name
		}
	}
	return append(choices, madeUp)[0]
}

// isInnerRoute reports whether a route that can be called by its own name lists the route of this name.
func isInnerRoute(c *weir.Config, name string) bool {
	if _, isModel := c.Models[name]; isModel {
		return false // In a route's list, the name means the model.
	}
	for outer, route := range c.Routes {
		if !prefix.Is(outer) && slices.Contains(route.Models, name) {
			return true
		}
	}
	return false
}

// callableNames returns the names of the routes and then those of the listed models, each sorted.
func callableNames(c *weir.Config) []string {
	names := slices.Concat(slices.Sorted(maps.Keys(c.Routes)), slices.Sorted(maps.Keys(c.Models)))
	return slices.DeleteFunc(names, prefix.Is)
}

// firstModel returns the name of the model that most calls try first, which is the one that misbehaves.
func (p *Plan) firstModel() string { return p.chain[0] }

// completeTraffic fills in Trace, Rate and Duration.
func (p *Plan) completeTraffic() {
	if p.Trace != nil {
		p.Rate = cmp.Or(p.Rate, Rate(p.Trace))
	} else {
		p.Trace = GenerateTrace(generatedRows, 1)
		p.Rate = cmp.Or(p.Rate, min(maxDefaultRate, defaultUtilisation*p.capacity()))
	}
	if p.Duration == 0 {
		enough := time.Duration(defaultCalls / p.Rate * float64(time.Minute))
		p.Duration = min(max(enough, minDefaultDuration), maxDefaultDuration).Round(time.Minute)
	}
}

// capacity returns about how many generated calls a minute the first model's limits allow.
func (p *Plan) capacity() float64 {
	const (
		tokensPerCall  = 1250 // the mean of a generated call
		minutesPerCall = 0.05 // how long the simulator takes over such a call
		unlimited      = 1e9
	)
	limits := p.Config.Models[p.firstModel()].Limits
	calls := unlimited
	if rpm := orZero(limits.RPM); rpm > 0 {
		calls = min(calls, float64(rpm))
	}
	if tpm := orZero(limits.TPM); tpm > 0 {
		calls = min(calls, float64(tpm)*(1.0/tokensPerCall))
	}
	if concurrency := orZero(limits.Concurrency); concurrency > 0 {
		calls = min(calls, float64(concurrency)*(1/minutesPerCall))
	}
	return calls
}

// orZero returns the value of an optional setting, or zero if it is unset.
func orZero[T int | time.Duration](setting *T) T {
	if setting == nil {
		return 0
	}
	return *setting
}
