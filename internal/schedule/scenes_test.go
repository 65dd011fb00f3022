package schedule

import (
	"math"
	"time"

	"github.com/weir/weir/weirtest"
)

// Most scenes last for span, and are sized by a quota of rpm calls a minute.
const (
	span = 6 * time.Minute
	rpm  = 120

	light    = 0.6 * rpm
	overload = 1.5 * rpm
)

// The self-hosted server works on so many calls at once, and refuses any more with a bare 429.
const (
	slots    = 8
	slotTime = 500 * time.Millisecond
)

// A scene is some traffic, and the providers that it meets.
type scene struct {
	calls   []call // in order of time
	primary behaviour
	backup  bool   // There is also a healthy provider with no limit.
	only    string // the name of the caller whose calls are measured; empty for all
}

// A row is one line of the table.
type row struct {
	name     string
	standard standard
	scene    func(*source) scene
}

var (
	statedBucket  = weirtest.Quota{RPM: rpm}
	hiddenBurst   = weirtest.Quota{RPM: rpm, Burst: rpm / 12}
	hintedWindow  = weirtest.Quota{RPM: rpm, Window: weirtest.FixedWindow, Hints: weirtest.RetryAfterOnly}
	silentBucket  = weirtest.Quota{RPM: rpm, Hints: weirtest.Silent}
	silentSliding = weirtest.Quota{RPM: rpm, Window: weirtest.SlidingWindow, Hints: weirtest.Silent}
)

var rows = []row{
	{"100 calls at once, with room for 500", noHarm, volleys(3, 100, weirtest.Quota{RPM: 500})},
	{"60% of the quota", noHarm, steady(patient, light, statedBucket)},
	{"60 calls at once, with a hidden burst of 10", servesAll, volleys(4, 60, hiddenBurst)},
	{"A job of 300 calls at once", servesAll, volleys(1, 300, statedBucket)},
	{"Overload, deadline stated", sheds, steady(withDeadline, overload, statedBucket)},
	{"Overload, callers hang up", sheds, steady(hangsUp, overload, statedBucket)},
	{"Overload of a fixed window known by `Retry-After`", sheds, steady(hangsUp, overload, hintedWindow)},
	{"Overload of a silent limit", sheds, steady(hangsUp, overload, silentBucket)},
	{"Overload of a limit on tokens", sheds, tokenOverload},
	{"Overload, a patient job beside callers who hang up: the job", servesAll, mixed(patient.name)},
	{"The same: all calls", sheds, mixed("")},
	{"110% of a silent sliding window, patient callers", servesAll, steady(patient, 1.1*rpm, silentSliding)},
	{"40 calls a second at a local server with 8 silent slots of 0.5 s", keepsPace, selfHosted},
	{"One call in ten fails or is cut short", recovers, flaky},
	{"Healthy primary, one answer in 20 ten times as long", noHarm, longAnswers},
	{"Primary 15 times slower for 2 minutes", moves, slowPrimary(15)},
	{"Primary hung for 2 minutes", moves, slowPrimary(100_000)},
	{"Primary with room for 70%, which queues the rest", moves, saturatedPrimary},
}

func volleys(count, size int, quota weirtest.Quota) func(*source) scene {
	return func(s *source) scene {
		return scene{calls: s.volleys(patient, count, size), primary: behaviour{quota: quota}}
	}
}

func steady(who caller, perMinute float64, quota weirtest.Quota) func(*source) scene {
	return func(s *source) scene {
		return scene{calls: s.flow(who, perMinute, span), primary: behaviour{quota: quota}}
	}
}

// tokenOverload has a limit on tokens that carries rpm calls of the mean size.
func tokenOverload(s *source) scene {
	calls := s.flow(withDeadline, overload, span)
	tokens := mean(calls, func(c call) float64 { return float64(c.Input + c.Output) })
	return scene{calls: calls, primary: behaviour{quota: weirtest.Quota{TPM: int(rpm * tokens)}}}
}

// mixed is an overload of which a patient job makes a quarter.
func mixed(only string) func(*source) scene {
	const jobRate = overload / 4
	return func(s *source) scene {
		calls := together(s.flow(patient, jobRate, span), s.flow(hangsUp, overload-jobRate, span))
		return scene{calls: calls, primary: behaviour{quota: statedBucket}, only: only}
	}
}

func selfHosted(s *source) scene {
	const (
		perMinute   = 40 * 60
		shortAnswer = 10 // tokens
	)
	calls := s.flow(withDeadline, perMinute, time.Minute)
	for i := range calls {
		calls[i].Output = shortAnswer
		calls[i].usual = slotTime
	}
	quota := weirtest.Quota{Concurrency: slots, Hints: weirtest.Silent}
	return scene{calls: calls, primary: behaviour{quota: quota, local: true}}
}

// flaky fails calls in two ways: with a 503, or by ending the reply before its content as if all were well.
func flaky(s *source) scene {
	unavailable := weirtest.Always(weirtest.Status(503)).Share(0.06, s.random.Uint64())
	cutShort := weirtest.Always(weirtest.EndAfter(0)).Share(0.04, s.random.Uint64())
	return scene{calls: s.flow(waitsAMinute, light, span), primary: behaviour{script: unavailable.Or(cutShort)}}
}

// longAnswers has calls that take long through no fault of the provider's.
func longAnswers(s *source) scene {
	const (
		oneIn  = 20
		longer = 10
	)
	calls := s.flow(patient, rpm, span)
	for i := range calls {
		if s.random.IntN(oneIn) == 0 {
			calls[i].Output *= longer
			calls[i].usual = s.answerTime(calls[i].Output)
		}
	}
	return scene{calls: calls, backup: true}
}

func slowPrimary(slowdown time.Duration) func(*source) scene {
	return func(s *source) scene {
		return scene{calls: s.flow(waitsAMinute, rpm, span), primary: behaviour{slowdown: slowdown}, backup: true}
	}
}

func saturatedPrimary(s *source) scene {
	const room = 0.7
	calls := s.flow(waitsAMinute, rpm, span)
	inFlight := rpm * mean(calls, func(c call) float64 { return c.usual.Minutes() })
	return scene{calls: calls, primary: behaviour{workers: int(math.Round(room * inFlight))}, backup: true}
}
