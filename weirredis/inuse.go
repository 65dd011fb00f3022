package weirredis

import (
	_ "embed"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
)

const (
	// readEvery is the least time between a replica's readings of one quota.
	readEvery = time.Second
	// readingLifetime is how long a reading stands for the present. After that a replica knows only its own part.
	readingLifetime = 30 * time.Second
)

//go:embed inuse.lua
var inUseSource string

var inUseScript = valkey.NewLuaScript(numbersSource + inUseSource)

// gauge tells how much of a quota all replicas have in use. Each replica adds its traffic to a log in Redis
// and reads the sum, in the background, for as long as it has traffic or somebody looks.
//
// It is only for people to read. So traffic is sent at most once, and a failure is no reason to give Redis up.
type gauge struct {
	link *link
	keys []string

	mu      sync.Mutex   // guards the rest; never held while Redis is asked
	rules   *admit.Rules // the latest that limit anything
	own     admit.Minute // this replica's traffic
	unsent  admit.Minute // the part of own that reading lacks
	reading admit.InUse
	readAt  time.Time
	awaited bool // it is among the link's gauges
}

// add logs a cost, or a correction to one.
func (g *gauge) add(now, admitted time.Time, rules *admit.Rules, cost admit.Cost) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.own.Add(now, admitted, cost)
	g.unsent.Add(now, admitted, cost)
	g.askLocked(rules)
}

// inUse returns what all replicas have in use or, if that is not known, just this one's last minute.
func (g *gauge) inUse(now time.Time, rules *admit.Rules) admit.InUse {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.askLocked(rules)
	if g.link.lost.Load() || now.Sub(g.readAt) > readingLifetime {
		return admit.InUse{Minute: g.own.AddTo(admit.Cost{}, now)}
	}
	inUse := g.reading
	inUse.Minute = g.unsent.AddTo(inUse.Minute, now)
	return inUse
}

// askLocked has a reading taken soon, unless the quota has no limit to compare it with.
func (g *gauge) askLocked(rules *admit.Rules) {
	if rules != g.rules && !rules.Limited() {
		return
	}
	g.rules = rules
	if !g.awaited {
		g.awaited = g.link.gauges.await(g, g.readAt.Add(readEvery))
	}
}

// read sends the traffic that is new, and takes a reading.
func (g *gauge) read() error {
	now := time.Now()
	g.mu.Lock()
	rules := g.rules
	traffic := g.unsent
	g.unsent = nil
	g.reading.Minute = traffic.AddTo(g.reading.Minute, now)
	g.awaited = false
	g.mu.Unlock()

	args := []string{strconv.Itoa(admit.RPD), strconv.FormatInt(rules.Meters[admit.RPD].Span().Milliseconds(), 10)}
	for _, e := range traffic {
		args = append(args, formatNumbers(append([]float64{milliseconds(now.Sub(e.From))}, e.Cost[:]...)))
	}
	reply, err := g.link.eval(g.link.timeouts.background, inUseScript, g.keys, args)
	if err != nil {
		return err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.reading = decodeInUse(parseNumbers(reply[0]), parseNumbers(reply[1]), rules)
	g.readAt = now
	return nil
}

// The first list of inuse.lua's reply.
const (
	inUseNow = iota
	inUseLeases
	inUseExpired
	inUseMinute // where the cost in each unit begins
)

// The places of numbers in ledger.lua's books, which its loadState describes.
const (
	booksUpdated  = 1
	booksMeters   = 5 // where the numbers of the meters begin
	booksPerMeter = 4
	booksUsed     = 0 // among those of one meter
	booksLogged   = 3
)

func decodeInUse(list, books []float64, rules *admit.Rules) admit.InUse {
	inUse := admit.InUse{Shared: true, Slots: int(list[inUseLeases])}
	copy(inUse.Minute[:], list[inUseMinute:])
	if neverUsed := len(books) < booksMeters+booksPerMeter*admit.NumMeters; neverUsed {
		return inUse
	}
	meter := func(i int) []float64 { return books[booksMeters+booksPerMeter*i:] }
	inUse.Day = max(0, meter(admit.RPD)[booksLogged]-list[inUseExpired])
	idle := duration(list[inUseNow] - books[booksUpdated])
	for i, rule := range rules.Meters {
		if rule.Limit > 0 {
			inUse.Buckets[i] = max(0, meter(i)[booksUsed]-idle.Seconds()*rule.Rate())
		}
	}
	return inUse
}

// gauges are those that await a reading.
type gauges struct {
	mu      sync.Mutex // guards waiting; it may be taken while a gauge's mutex is held
	waiting []awaitedGauge
}

type awaitedGauge struct {
	gauge *gauge
	due   time.Time
}

// await puts g in line for a reading, and reports whether there was room.
func (gs *gauges) await(g *gauge, due time.Time) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if len(gs.waiting) == maxActive {
		return false
	}
	gs.waiting = append(gs.waiting, awaitedGauge{gauge: g, due: due})
	return true
}

// readDue reads as many as fit in one round trip, so that it never holds up the writing of amendments for longer.
func (gs *gauges) readDue() {
	now := time.Now()
	var due []*gauge
	gs.mu.Lock()
	gs.waiting = slices.DeleteFunc(gs.waiting, func(w awaitedGauge) bool {
		taken := len(due) < maxParallel && !w.due.After(now)
		if taken {
			due = append(due, w.gauge)
		}
		return taken
	})
	gs.mu.Unlock()
	_ = inParallel(due, (*gauge).read) // A reading that has failed grows old, and is then done without.
}
