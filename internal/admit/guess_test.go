package admit

import (
	"encoding/json"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

var epoch = time.Unix(1000, 0).UTC()

// at returns a mark so many seconds and calls after the epoch.
func at(s, calls float64, inFlight int) Mark {
	return Mark{At: epoch.Add(seconds(s)), Requests: calls, Tokens: 100 * calls, InFlight: inFlight}
}

func TestThePaceFollowsACubic(t *testing.T) {
	g := Guess{Marks: [2]Mark{at(0, 0, 0)}, At: epoch, Rate: 5, Plateau: 64}
	for _, tt := range []struct{ seconds, calls, want float64 }{
		{0, 0, 0.95}, {13, 64, 1}, {26, 128, 1.05}, {35, 192, 1.4}, {45, 320, 4.2},
		{0.5, 320, 1}, // time holds it back
		{1e6, 1e6, mostGrowth},
	} {
		if got := g.growth(at(tt.seconds, tt.calls, 0)); math.Abs(got-tt.want) > 0.001 {
			t.Errorf("after %v calls in %v s: %v, want %v", tt.calls, tt.seconds, got, tt.want)
		}
	}
}

func TestTheNextGuess(t *testing.T) {
	start := at(0, 0, 8)
	paced := Guess{Marks: [2]Mark{start, start}, At: epoch, Rate: 5, Plateau: 64}
	slotted := paced
	slotted.Slots = 8

	for _, tt := range []struct {
		name          string
		before        Guess
		seen          observation
		rate, plateau float64
		slots         int
		keepsAnchor   bool
	}{
		{"the first is the recent rate", Guess{}, observation{mark: at(9, 50, 8), recentRate: 7}, 7, 2, 0, false},
		{"so is the first in tokens", paced, observation{mark: at(9, 50, 8), tokens: true, busy: true, recentRate: 700}, 700, 2, 0, false},
		{"accepted over time", paced, observation{mark: at(16, 64, 8), busy: true}, 4, 60, 0, false},
		{"few calls are trusted little", paced, observation{mark: at(1, 4, 8), busy: true}, 4, 8, 0, true},
		{"as is a pace that had grown far", paced, observation{mark: at(32, 320, 8), busy: true}, 10, 64 / 4.2 / 4.2, 0, false},
		{"it falls by half at most", paced, observation{mark: at(50, 1, 8), busy: true}, 2.5, 2, 0, true},
		{"idle time is no measure", paced, observation{mark: at(64, 64, 8), recentRate: 6}, 6, 2, 0, false},

		{"refusals at a level seldom accepted", paced, observation{mark: at(16, 64, 8), busy: true, seldomAbove: true}, 4, 60, 8, false},
		{"but not at another level", paced, observation{mark: at(16, 64, 12), busy: true, seldomAbove: true}, 4, 60, 0, false},
		{"nor with the same calls in flight", paced, observation{mark: at(1, 4, 8), busy: true, seldomAbove: true}, 4, 8, 0, true},
		{"one slot too many", slotted, observation{mark: at(13, 65, 7), busy: true}, 5, 64, 8, false},
		{"more slots than before", slotted, observation{mark: at(13, 65, 9), busy: true}, 5, 64, 9, false},
		{"refused with slots to spare", slotted, observation{mark: at(13, 65, 5), busy: true}, 5, 64, 0, false},
		{"refused within the slots", slotted, observation{mark: at(2, 10, 7), busy: true}, 5, 20, 0, true},
	} {
		got := tt.before.after(&tt.seen)
		right := math.Abs(got.Rate-tt.rate) < 0.01 && math.Abs(got.Plateau-tt.plateau) < 0.01 && got.Slots == tt.slots
		if !right || (got.Marks[anchor] == start) != tt.keepsAnchor {
			t.Errorf("%s: %+v", tt.name, got)
		}
	}
}

// The first release keeps more marks and more fields. Each has to find in the other's guess a rate, a
// plateau and a mark to pace by.
func TestAGuessOfTheFirstReleaseIsRead(t *testing.T) {
	mark, _ := json.Marshal(at(0, 0, 8))
	m := string(mark)
	stored := `{"Marks":[` + m + `,` + m + `,` + m + `],"Streak":1,"At":"1970-01-01T00:16:40Z","Rate":5,"Tokens":true,"Plateau":64,"Peak":6,"Slots":8}`
	var got Guess
	err := json.Unmarshal([]byte(stored), &got)
	want := Guess{Marks: [2]Mark{at(0, 0, 8), at(0, 0, 8)}, At: epoch, Rate: 5, Tokens: true, Plateau: 64, Slots: 8}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}

	// It keeps no second mark until its second refusal.
	got.Marks[anchor] = Mark{}
	if next := got.after(&observation{mark: at(10, 60, 8), tokens: true, busy: true}); next.Rate != 600 {
		t.Errorf("after a guess with one mark: %+v", next)
	}
}

func TestAProviderThatRefusesEverythingIsAskedEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{})
		var waits []time.Duration
		for range tellingRun + 8 {
			asked := time.Now()
			ticket, _ := takeTicket(t.Context(), g, asked, ask(0, time.Minute))
			waits = append(waits, time.Since(asked))
			time.Sleep(50 * time.Millisecond)
			g.Settle(time.Now(), &ticket, Outcome{Refused: true})
		}
		for i, want := range []time.Duration{0, 100, 200, 400, 800, 1600, 3200, 5000, 5000} {
			if got := waits[tellingRun-1+i]; got != want*time.Millisecond {
				t.Fatalf("waits: %v", waits)
			}
		}
	})
}

// send makes an attempt that takes a millisecond and ends with o.
func send(t *testing.T, g *Gate, o Outcome) {
	ticket, _ := takeTicket(t.Context(), g, time.Now(), ask(0, time.Minute))
	time.Sleep(time.Millisecond)
	o.Charged = ticket.cost
	g.Settle(time.Now(), &ticket, o)
}

func TestRefusalsThatNameAWaitNeedNotComeInARow(t *testing.T) {
	for between, wantGuess := range map[int]bool{5: true, 60: false} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(Limits{})
			for range 2 * tellingRun {
				send(t, g, Outcome{Refused: true, Pause: time.Second})
				for range between {
					send(t, g, Outcome{})
				}
				if g.rules.hasGuess() {
					break
				}
			}
			if g.rules.hasGuess() != wantGuess {
				t.Errorf("with %d accepted between refusals: %+v", between, g.rules.Guess)
			}
		})
	}
}

func TestAGuessOutlivesTheLedgersCounts(t *testing.T) {
	guess := Guess{Marks: [2]Mark{at(0, 0, 0), at(0, 0, 0)}, At: epoch, Rate: 5, Plateau: 64}
	rules := Limits{}.rules().withGuess(epoch, &guess, Rule{Unit: Requests}, 0)
	ticket := Ticket{receipt: Receipt{Books: 2, At: epoch.Add(time.Minute)}}
	ticket.receipt.Spent[GuessedRequests] = 1e6

	rules = new(guesser).admit(ticket.receipt.At, rules, &ticket, true)
	if pace := rules.Meters[GuessedRequests].Limit; math.Abs(pace-0.95*300) > 0.01 {
		t.Errorf("the pace is %v a minute, as if another ledger's calls had all come since the refusal", pace)
	}
}

func TestAHiddenBurstIsHalvedUntilItFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{})
		var allowances Allowances
		allowances[ratelimit.Requests] = ratelimit.Allowance{Limit: 600, Remaining: 500, Reset: 10 * time.Second}
		burstAfter := func(o Outcome) float64 {
			o.Allowances = &allowances
			send(t, g, o)
			return g.Status(time.Now()).Rules.Meters[GuessedRequests].Burst
		}

		if got := burstAfter(Outcome{Refused: true}); got != 0 {
			t.Errorf("a stray refusal left a burst of %v", got)
		}
		for _, want := range []float64{90, 45, 22.5, 11.25, 10} {
			if got := burstAfter(Outcome{Refused: true, Pause: time.Second}); got != want {
				t.Fatalf("the burst is %v, want %v", got, want)
			}
		}
		time.Sleep(hiddenBurstTTL + time.Second)
		if got := burstAfter(Outcome{}); got != 0 {
			t.Errorf("long after, the burst is still %v", got)
		}

		for range 20 {
			burstAfter(Outcome{})
			burstAfter(Outcome{Refused: true, Pause: time.Second})
		}
		if g.rules.Guess.Rate == 0 {
			t.Error("refusals that no burst explains have led to no guess at the rate")
		}
	})
}
