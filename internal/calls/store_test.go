package calls

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/hooks"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func idOf(n int) string { return fmt.Sprintf("%016x", n) }

// tell gives s an event of call n, which began n seconds after the epoch.
func tell(s *Store, n int, e weir.Event) {
	e.RequestID = idOf(n)
	e.Operation = "chat"
	e.Began = epoch.Add(time.Duration(n) * time.Second)
	e.Time = e.Began
	s.Observe(context.Background(), e)
}

var (
	answer  = weir.Event{Kind: weir.EventCall, Verdict: weir.OK, Role: weir.RoleFirst, Attempt: 1}
	outage  = weir.Event{Kind: weir.EventCall, Verdict: weir.Transient, Reason: "transient", Client: "quiet"}
	refusal = weir.Event{Kind: weir.EventCall, Verdict: weir.CallerFault, Reason: "budget_exceeded", Client: "loud"}
)

func find(s *Store, n int) Result { return s.Find(epoch, Query{ID: idOf(n), Limit: 1}) }

func failAttempts(s *Store, n, from, to int, cause string) {
	for attempt := from; attempt <= to; attempt++ {
		model := fmt.Sprint("m", attempt%150)
		tell(s, n, weir.Event{Kind: hooks.Sent, Attempt: attempt, Model: model})
		tell(s, n, weir.Event{Kind: weir.EventAttempt, Attempt: attempt, Verdict: weir.Transient, Cause: cause})
	}
}

func TestARareFailureOutlastsFloods(t *testing.T) {
	floods := map[string]func(n int) weir.Event{
		"answers":               func(int) weir.Event { return answer },
		"one client's refusals": func(int) weir.Event { return refusal },
		"another client's failures of the same kind, on models that it makes up": func(n int) weir.Event {
			e := outage
			e.Client = "loud"
			e.Model = idOf(n)
			return e
		},
		"the same client's refusals, with long causes": func(int) weir.Event {
			e := refusal
			e.Client = outage.Client
			e.Cause = strings.Repeat("x", 5000)
			return e
		},
	}
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			s := New(epoch)
			tell(s, 1, outage)
			const last = 3 * maxCalls
			for n := 2; n <= last; n++ {
				tell(s, n, flood(n))
			}
			if find(s, 1).Matching != 1 {
				t.Error("the rare failure is gone")
			}
			if find(s, 2).Matching != 0 || find(s, last-2000).Matching != 1 {
				t.Error("the flood should have lost its oldest call, and kept its latest 2,000")
			}
		})
	}
}

// Whatever comes, the store keeps to its bounds, its books add up, and it has all that it claims to have.
func TestBoundsAndClaims(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := New(epoch)
	const last = 3 * maxCalls
	for n := 1; n <= last; n++ {
		e := []weir.Event{answer, outage, refusal}[random.IntN(3)]
		e.Client = fmt.Sprint(random.IntN(1 + random.IntN(50)))
		if e.Verdict != weir.OK {
			failAttempts(s, n, 1, random.IntN(3), strings.Repeat("é", random.IntN(1000)))
		}
		tell(s, n, e)
	}

	var held volume
	kept := map[string]bool{}
	for r := s.newest; r != nil; r = r.older {
		held.calls++
		held.bytes += r.size()
		kept[r.ID] = true
	}
	booked := volume{calls: s.recent.calls + s.archive.calls, bytes: s.recent.bytes + s.archive.bytes}
	if held != booked || held.bytes > 2*maxBytes || held.bytes < maxBytes || s.flightBytes != 0 || len(s.inFlight) != 0 {
		t.Errorf("it holds %+v and has booked %+v, with %d bytes in flight", held, booked, s.flightBytes)
	}
	lastLost := int(find(s, 1).CompleteSince.Sub(epoch).Seconds())
	if kept[idOf(lastLost)] {
		t.Errorf("it claims less than it has: call %d is kept", lastLost)
	}
	for n := lastLost + 1; n <= last; n++ {
		if !kept[idOf(n)] {
			t.Fatalf("it claims all calls after %d, and lacks %d", lastLost, n)
		}
	}
}

// attemptsIn returns how many of a story's attempts are shown and left out, and checks that they are in sequence.
func attemptsIn(t *testing.T, c Call) (shown, omitted int) {
	t.Helper()
	for _, step := range c.Steps {
		if step.Kind == StepGap {
			omitted += step.Omitted
			continue
		}
		shown++
		if step.Attempt != shown+omitted {
			t.Fatalf("attempt %d comes after %d shown and %d left out", step.Attempt, shown-1, omitted)
		}
	}
	return shown, omitted
}

func TestALongStoryKeepsBothEnds(t *testing.T) {
	for attempts, wantOmitted := range map[int]int{maxSteps: 0, maxSteps + 1: 2, 1000: 801} {
		s := New(epoch)
		failAttempts(s, 1, 1, attempts, "")
		tell(s, 1, outage)
		c := find(s, 1).Calls[0]
		shown, omitted := attemptsIn(t, c)
		if omitted != wantOmitted || shown+omitted != attempts || omitted > 0 && c.Steps[maxSteps/2].Kind != StepGap {
			t.Errorf("of %d attempts, %d are shown and %d left out", attempts, shown, omitted)
		}
		if s.Find(epoch, Query{Model: "m100", Limit: 1}).Matching != 1 {
			t.Errorf("with %d attempts, a model of the middle does not match", attempts)
		}
	}
}

func TestCallsInFlightAreCutShortWhenTheyHoldTooMuch(t *testing.T) {
	s := New(epoch)
	cause := strings.Repeat("x", maxText)
	failAttempts(s, 1, 1, 250, cause)
	tell(s, 2, weir.Event{Kind: hooks.Sent, Attempt: 1})
	const last = 150
	for n := 3; n <= last; n++ {
		failAttempts(s, n, 1, 150, cause)
	}
	if s.flightBytes > maxFlightBytes*11/10 {
		t.Errorf("calls in flight hold %d bytes", s.flightBytes)
	}

	failAttempts(s, 1, 251, 251, cause)
	for n, attempts := range map[int]int{1: 251, last: 150} {
		if shown, omitted := attemptsIn(t, find(s, n).Calls[0]); shown > 100 || shown+omitted != attempts {
			t.Errorf("of call %d's %d attempts, %d are shown and %d left out", n, attempts, shown, omitted)
		}
	}
}

func TestAnOngoingAttemptIsNeverLeftOut(t *testing.T) {
	s := New(epoch)
	failAttempts(s, 1, 1, 120, "")
	tell(s, 1, weir.Event{Kind: hooks.Sent, Attempt: 121})
	failAttempts(s, 1, 122, 400, "")
	steps := find(s, 1).Calls[0].Steps
	if !slices.ContainsFunc(steps, func(s Step) bool { return s.Ongoing }) || len(steps) != maxSteps {
		t.Errorf("the %d steps lack the attempt that is going on", len(steps))
	}
}

func TestAMissingIDSaysHowFarBackTheStoreReaches(t *testing.T) {
	s := New(epoch)
	missing := Query{ID: idOf(0), Limit: 1}
	if got := s.Find(epoch.Add(time.Minute), missing).NotFound; !strings.Contains(got, "since it started 1m0s ago") {
		t.Errorf("a new store says: %s", got)
	}
	tell(s, 1, outage)
	for n := 2; n <= maxCalls+60; n++ {
		tell(s, n, answer)
	}
	got := s.Find(epoch.Add(2*time.Hour), missing).NotFound
	for _, want := range []string{"in the last 1h59m0s", "start 2h0m0s ago", "(1 of them)", "replicas"} {
		if !strings.Contains(got, want) {
			t.Errorf("it lacks %q: %s", want, got)
		}
	}
	if got := s.Find(epoch, Query{ID: idOf(1), Client: "other", Limit: 1}).NotFound; !strings.Contains(got, "is kept") {
		t.Errorf("of a call that a filter hides, it says: %s", got)
	}
}

func TestPagesNeitherSkipNorRepeat(t *testing.T) {
	s := New(epoch)
	for n := 1; n <= 12; n++ {
		tell(s, n, []weir.Event{answer, outage}[n%2])
	}
	var got []string
	q := Query{Outcomes: []Outcome{Failed}, Limit: 2}
	for page := 1; page <= 3; page++ {
		result := s.Find(epoch, q)
		for _, c := range result.Calls {
			got = append(got, c.ID)
		}
		if isLast := result.Next == 0; isLast != (page == 3) {
			t.Errorf("page %d has the next %d", page, result.Next)
		}
		q.Before = result.Next
		tell(s, 100+page, outage)
	}
	if want := []string{idOf(11), idOf(9), idOf(7), idOf(5), idOf(3), idOf(1)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// plainCalls returns a full store, and a function that records one more call with the events of a plain answer.
func plainCalls() (*Store, func()) {
	s := New(epoch)
	ids := make([]string, 2*maxCalls)
	for n := range ids {
		ids[n] = idOf(n)
	}
	kinds := []weir.EventKind{hooks.WaitBegan, hooks.Sent, weir.EventAttempt, weir.EventCall}
	e := weir.Event{Began: time.Now(), Operation: "chat", Model: "m", Attempt: 1, Role: weir.RoleFirst, Verdict: weir.OK}
	e.Time = time.Now()
	var n int
	record := func() {
		n++
		e.RequestID = ids[n%len(ids)]
		for _, e.Kind = range kinds {
			s.Observe(context.Background(), e)
		}
	}
	for range ids {
		record()
	}
	return s, record
}

func TestAPlainCallAllocatesNothing(t *testing.T) {
	_, record := plainCalls()
	thousand := func() {
		for range 1000 {
			record()
		}
	}
	if allocs := testing.AllocsPerRun(5, thousand); allocs != 0 {
		t.Errorf("a thousand calls made %v allocations", allocs)
	}
}

func BenchmarkPlainCall(b *testing.B) {
	_, record := plainCalls()
	b.ReportAllocs()
	for b.Loop() {
		record()
	}
}

func BenchmarkFind(b *testing.B) {
	s, _ := plainCalls()
	for b.Loop() {
		s.Find(epoch, Query{Model: "m", Limit: defaultLimit})
	}
}

func TestAPlainCallLosesNothing(t *testing.T) {
	s := New(epoch)
	serve := func(n int) Call {
		e := weir.Event{
			RequestID: idOf(n), Operation: "chat", Stream: true, Client: "c", Route: "r", Model: "m", Provider: "p",
			Attempt: 1, Role: weir.RoleFirst, Verdict: weir.OK, Status: 200, Usage: weir.Usage{Input: n, Cost: 7},
			Began: epoch.Add(time.Duration(n) * time.Second), Duration: 9, Wait: 2, FirstToken: 4,
		}
		// A record of the test's own hears the same events, and is never made plain.
		whole := record{Call: Call{ID: e.RequestID, Began: e.Began, Operation: "chat", Stream: true, Client: "c", Route: "r"}}
		for i, kind := range []weir.EventKind{hooks.Sent, weir.EventAttempt, weir.EventCall} {
			e.Kind = kind
			e.Time = e.Began.Add(time.Duration(3 + 5*i))
			s.Observe(t.Context(), e)
			whole.apply(&e)
		}
		return whole.story(epoch)
	}

	tell(s, 1, outage)
	var want Call
	for n := 2; n <= maxCalls+11; n++ {
		want = serve(n)
	}
	if got := find(s, maxCalls+11).Calls; len(s.plain.calls) != maxCalls || !reflect.DeepEqual(got, []Call{want}) {
		t.Errorf("of %d plain calls, the last is\n%+v, want\n%+v", len(s.plain.calls), got, want)
	}
	if find(s, 11).Matching != 0 || find(s, 12).Matching != 1 || !s.completeSince.Equal(epoch.Add(11*time.Second+9)) {
		t.Errorf("the ten oldest should be gone, and it says that it has all since %v", s.completeSince)
	}
	page := s.Find(epoch, Query{Limit: maxCalls})
	rest := s.Find(epoch, Query{Limit: maxCalls, Before: page.Next})
	if page.Calls[0].ID != want.ID || len(rest.Calls) != 1 || rest.Calls[0].ID != idOf(1) || rest.Next != 0 {
		t.Errorf("the first page begins with %s, and the second is %+v", page.Calls[0].ID, rest)
	}
}
