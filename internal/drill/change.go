package drill

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/prefix"
)

// Change is what to do about a finding.
type Change struct {
	Advice string `json:"advice"`
	// YAML has the settings to merge into the file. It is empty if they need something that only the user knows.
	YAML string `json:"yaml,omitempty"`
}

const (
	// advisedFirstToken is twenty times what the simulated models take.
	advisedFirstToken = 20 * simulatedFirstToken
	// advisedWaitShare is the part of a caller's patience that it may spend in a queue. The rest is for its answer.
	advisedWaitShare = 0.8
)

// set returns the YAML that gives settings to one of the file's models or routes.
func set(section, name string, settings ...string) string {
	return fmt.Sprintf("%s:\n  %s:\n    %s", section, yamlName(name), strings.Join(settings, "\n    "))
}

var plainName = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)

// yamlName returns a name as it has to be written in the file.
func yamlName(name string) string {
	isKeyword := slices.Contains([]string{"true", "false", "null"}, strings.ToLower(name))
	if plainName.MatchString(name) && !isKeyword {
		return name
	}
	return strconv.Quote(name)
}

func yamlList(names []string) string {
	written := make([]string, len(names))
	for i, name := range names {
		written[i] = yamlName(name)
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// yamlDuration writes d in whole seconds, of which there is at least one.
func yamlDuration(d time.Duration) string { return fmt.Sprintf("%ds", max(1, d/time.Second)) }

// fallbackSetting returns the setting that says where the drilled calls can go next.
func (p *Plan) fallbackSetting() string {
	if p.route != "" {
		return "routes." + p.route + ".models"
	}
	return modelSetting(p.firstModel(), "fallback")
}

// spareModel returns a model of the file that the calls do not reach, at another provider if there is one, or "".
func (p *Plan) spareModel() string {
	home := p.Config.Models[p.firstModel()].Provider
	var elsewhere, beside string
	for _, name := range slices.Sorted(maps.Keys(p.Config.Models)) {
		switch model := p.Config.Models[name]; {
		case model.Disabled, prefix.Is(name), slices.Contains(p.chain, name):
		case model.Provider != home:
			elsewhere = cmp.Or(elsewhere, name)
		default:
			beside = cmp.Or(beside, name)
		}
	}
	return cmp.Or(elsewhere, beside)
}

// addModel is the change that gives the calls one more model to go to.
func (p *Plan) addModel() Change {
	spare := p.spareModel()
	switch {
	case spare == "" && p.route != "":
		return Change{Advice: fmt.Sprintf("Add a model, best at another provider, and list it in %s.", p.fallbackSetting())}
	case spare == "":
		const advice = "Add a model, best at another provider. List it in a new route, and name that route in %s."
		return Change{Advice: fmt.Sprintf(advice, p.fallbackSetting())}
	}

	route := cmp.Or(p.route, p.unusedName("backup"))
	members := append(slices.Clone(p.Config.Routes[route].Models), spare)
	yaml := set("routes", route, "models: "+yamlList(members))
	if p.route == "" {
		yaml = set("models", p.firstModel(), "fallback: "+route) + "\n" + yaml
	}
	return Change{Advice: fmt.Sprintf("Let calls go on to %q, if it can do the same work.", spare), YAML: yaml}
}

// unusedName returns stem, with a number if the file has a route or a model of that name.
func (p *Plan) unusedName(stem string) string {
	name := stem
	for n := 2; slices.Contains(callableNames(&p.Config), name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}

// streamRoute returns the route whose stream setting decides for the drilled calls. If they follow none, it is a new
// one with the name that they ask for, so that no caller has to change.
func (p *Plan) streamRoute() string { return cmp.Or(p.route, p.Model) }

// holdStreams is the change that lets a stream be retried after its first words.
func (p *Plan) holdStreams() Change {
	const (
		advice  = "If callers can wait for the whole answer, hold each stream until it has ended, so that a broken one is retried."
		setting = "stream: whole"
	)
	switch model := p.firstModel(); {
	case p.route != "":
		return Change{Advice: advice, YAML: set("routes", p.route, setting)}
	case prefix.Is(model):
		const first = " A route cannot list %q, so copy that model under the name %q, and list it in a route of the same name with %s."
		return Change{Advice: advice + fmt.Sprintf(first, model, p.Model, setting)}
	default:
		return Change{Advice: advice, YAML: set("routes", p.streamRoute(), "models: "+yamlList([]string{model}), setting)}
	}
}

// advisedAttempt returns twice the time that a healthy model takes over the longest answer of the traffic.
func (p *Plan) advisedAttempt() time.Duration {
	const step = 10 * time.Second
	longest := slices.MaxFunc(p.Trace, func(a, b Arrival) int { return cmp.Compare(a.Output, b.Output) })
	usual := simulatedFirstToken + time.Duration(longest.Output)*time.Second/simulatedTokensPerSecond
	return (2*usual + step).Truncate(step)
}

// mistiming is how a model's timeouts have gone wrong.
type mistiming int

const (
	tooLate mistiming = iota // calls have hung
	tooSoon                  // calls have timed out on a model that was answering
)

// fitTimeouts is the change that brings a model's timeouts to what the traffic needs. If they are there already,
// only another model can help.
func (p *Plan) fitTimeouts(name string, fault mistiming) Change {
	var settings []string
	fit := func(key string, current, advised time.Duration) {
		unlimited := current == 0
		tooLong := unlimited || current > advised
		tooShort := !unlimited && current < advised
		if fault == tooLate && tooLong || fault == tooSoon && tooShort {
			settings = append(settings, key+": "+yamlDuration(advised))
		}
	}
	timeouts := p.Config.Models[name].Timeouts
	fit("first_token", orZero(timeouts.FirstToken), advisedFirstToken)
	fit("attempt", *timeouts.Attempt, p.advisedAttempt())
	if len(settings) == 0 {
		return p.addModel()
	}

	advice := "Give an attempt the time that its answer needs."
	if fault == tooLate {
		advice = "Give up on a silent attempt sooner, so that its call can move on or its caller is told. " +
			"These times suit the drill's traffic: keep them above your slowest real answer."
	}
	return Change{Advice: advice, YAML: set("models", name, "timeouts: {"+strings.Join(settings, ", ")+"}")}
}

// fitWait is the change that lets calls queue for as long as callers of that patience can use the answer, and no longer.
func fitWait(name string, patience time.Duration) Change {
	return Change{
		Advice: fmt.Sprintf("Let calls queue for as long as a caller who leaves after %v can still be answered.", patience),
		YAML:   set("models", name, "queue: {max_wait: "+yamlDuration(advisedWait(patience))+"}"),
	}
}

func advisedWait(patience time.Duration) time.Duration {
	return time.Duration(advisedWaitShare * float64(patience)).Truncate(time.Second)
}

// mendBreaker is the change that keeps a model's breaker from opening on a provider that mostly works.
func (p *Plan) mendBreaker(name string) Change {
	breaker := p.Config.Models[name].Breaker
	keys := "consecutive_failures"
	switch {
	case breaker.FailureRate != nil:
		keys = "failure_rate and window"
	case breaker.ConsecutiveFailures == nil:
		// The default form does not open on such a provider, unless the model's own timeouts fail its answers.
		return p.fitTimeouts(name, tooSoon)
	}
	const advice = "Remove %s, with any open_for and half_open_calls, from the breaker of %q or of defaults. It then has the default form."
	return Change{Advice: fmt.Sprintf(advice, keys, name)}
}

// meetDeadline is the change that leaves a call the time for another attempt after one has hung.
func (p *Plan) meetDeadline(name string, patience time.Duration) Change {
	model := p.Config.Models[name]
	timeoutsFit := *model.Timeouts.Attempt > 0 && *model.Timeouts.Attempt <= p.advisedAttempt()
	roomForTwo := *model.Deadline >= 2*p.advisedAttempt()
	if *model.Deadline >= patience || roomForTwo && !timeoutsFit {
		return p.fitTimeouts(name, tooLate)
	}
	return Change{
		Advice: fmt.Sprintf("Give a call the %v that its caller waits.", patience),
		YAML:   set("models", name, "deadline: "+yamlDuration(patience)),
	}
}
