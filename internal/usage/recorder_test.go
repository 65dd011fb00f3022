package usage

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

var errDown = errors.New("down")

// unsteady is a Store whose every write goes through a function, which may add the batch or not.
type unsteady struct {
	Memory
	write func(add func()) error
}

func (u *unsteady) AddUsage(b Batch) error {
	return u.write(func() { _ = u.Memory.AddUsage(b) })
}

// rig is a Recorder, and what it has told of its troubles.
type rig struct {
	*Recorder
	mu      sync.Mutex // guards the rest
	changes []error
	lost    map[Day]Counts
}

func newRig(store Store) *rig {
	r := &rig{lost: map[Day]Counts{}}
	r.Recorder = NewRecorder(store, Options{
		Listed: func(string) bool { return true },
		OnChange: func(err error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.changes = append(r.changes, err)
		},
		OnLoss: func(day Day, counts Counts) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.lost[day] = counts
		},
	})
	return r
}

// call records an answered call that arrived at a time, and cost one step.
func (r *rig) call(began time.Time) {
	e := weir.Event{Kind: weir.EventAttempt, Time: time.Now(), Began: began, Model: "m", Verdict: weir.OK, Usage: weir.Usage{Cost: 1}}
	r.Observe(&e)
	e.Kind = weir.EventCall
	r.Observe(&e)
}

// lately asks for yesterday and today.
func lately(by ...Dimension) Query {
	today := DayOf(time.Now())
	return Query{By: by, Since: today - 1, Until: today}
}

func mustRead(t *testing.T, store Store, q Query) *Report {
	t.Helper()
	report, err := Read(t.Context(), store, q)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestWhatGoesToWhichModel(t *testing.T) {
	var store Memory
	r := newRig(&store)
	for _, e := range []weir.Event{
		{Kind: weir.EventAttempt, Model: "a", Verdict: weir.Stalled, Usage: weir.Usage{Input: 10, Output: 5, Cost: 70, Estimated: true}},
		{Kind: weir.EventFallback, Model: "never sent"},
		{Kind: weir.EventAttempt, Model: "not billed", Verdict: weir.Transient},
		{Kind: weir.EventAttempt, Model: "b", Verdict: weir.OK, Usage: weir.Usage{Input: 1, CacheRead: 2, CacheWrite: 4, Output: 8, Reasoning: 3, Unpriced: true}},
		{Kind: weir.EventCall, Model: "b", Verdict: weir.OK, Reason: "stalled", Usage: weir.Usage{Input: 11, Output: 13, Cost: 70}},
		{Kind: weir.EventCall, Model: "a", Verdict: weir.Abandoned, Reason: "abandoned"},
		{Kind: weir.EventCall, Model: "a", Verdict: weir.Abandoned, Reason: "deadline_exceeded"},
		{Kind: weir.EventCall, Model: "a", Verdict: weir.CallerFault, Reason: "caller_fault"},
	} {
		e.Began = time.Now()
		r.Observe(&e)
	}
	r.Close()
	want := []Group{
		{[]string{"a"}, Counts{Calls: 3, Failed: 2, Abandoned: 1, Tokens: Tokens{Input: 10, Output: 5}, Cost: 70, EstimatedCost: 70}},
		{[]string{"b"}, Counts{Calls: 1, Answered: 1, Tokens: Tokens{Input: 7, CacheRead: 2, CacheWrite: 4, Output: 8}, UnpricedTokens: 15}},
	}
	if got := mustRead(t, &store, lately(ByModel)).Groups; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestACallBelongsToTheUTCDayOfItsArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store Memory
		midnight := (DayOf(time.Now()) + 1).Start().In(time.FixedZone("far west", -11*60*60))
		time.Sleep(time.Until(midnight) - time.Nanosecond)
		r := newRig(&store)
		before := time.Now().In(midnight.Location())
		r.call(before)
		time.Sleep(time.Nanosecond)
		r.call(midnight)
		time.Sleep(time.Hour)
		r.call(before) // a long stream
		r.Close()
		want := []Group{
			{[]string{"2000-01-01"}, Counts{Calls: 2, Answered: 2, Cost: 2}},
			{[]string{"2000-01-02"}, Counts{Calls: 1, Answered: 1, Cost: 1}},
		}
		if got := mustRead(t, &store, lately(ByDay)).Groups; !reflect.DeepEqual(got, want) {
			t.Errorf("%+v", got)
		}
	})
}

// The store is slow, refuses batches, loses its replies and takes batches late. Through all that, and
// across midnight, a report has every call exactly once.
func TestEveryCallCountsOnce(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(24*time.Hour - 30*time.Second)
			mended := time.Now().Add(time.Minute)
			faults := rand.New(rand.NewPCG(seed, 1))
			pause := func() time.Duration { return time.Duration(faults.IntN(900)) * time.Millisecond }
			store := &unsteady{write: func(add func()) error {
				fault := faults.IntN(4)
				time.Sleep(pause())
				switch {
				case fault == 0 || time.Now().After(mended):
					add()
					time.Sleep(pause())
					return nil
				case fault == 1:
					add()
				case fault == 2:
					time.AfterFunc(5*pause(), add)
				}
				return errDown
			}}

			r := newRig(store)
			var want Counts
			for time.Now().Before(mended) {
				r.call(time.Now().Add(-time.Duration(want.Calls%3) * 5 * time.Second))
				want.add(&Counts{Calls: 1, Answered: 1, Cost: 1})
				time.Sleep(300 * time.Millisecond)
				if report, err := r.Report(t.Context(), lately(ByDay)); err != nil || report.Total != want {
					t.Errorf("seed %d: the report has %+v, want %+v; %v", seed, report.Total, want, err)
					break
				}
			}
			time.Sleep(2 * time.Minute)
			r.Close()
			if got := mustRead(t, store, lately(ByDay)).Total; got != want || len(r.lost) > 0 {
				t.Errorf("seed %d: the store has %+v, want %+v; lost %v", seed, got, want, r.lost)
			}
		})
	}
}

func TestWhatCannotBeSavedIsBoundedAndItsLossIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(&unsteady{write: func(func()) error {
			time.Sleep(time.Hour) // This only spares the test a try for every second of the days.
			return errDown
		}})
		first := DayOf(time.Now())
		const days = maxUnsavedDays + 3
		for range days * 24 {
			r.call(time.Now())
			time.Sleep(time.Hour)
		}
		r.Recorder.mu.Lock()
		waiting := len(r.unsaved)
		r.Recorder.mu.Unlock()
		r.mu.Lock()
		givenUp := len(r.lost)
		r.mu.Unlock()
		if waiting > 2*(maxUnsavedDays+2) || givenUp < 2 || givenUp > 3 {
			t.Errorf("%d batches wait, and %d days have been given up", waiting, givenUp)
		}

		began := time.Now()
		r.Close()
		if took := time.Since(began); took > closeTimeout {
			t.Errorf("Close waited %v for the store", took)
		}
		<-r.done
		for day := first; day < first+days; day++ {
			if want := (Counts{Calls: 24, Answered: 24, Cost: 24}); r.lost[day] != want {
				t.Errorf("%v is said to have lost %+v", day, r.lost[day])
			}
		}
		if !slices.Equal(r.changes, []error{errDown}) {
			t.Errorf("the changes were %v", r.changes)
		}
	})
}

func TestObservingAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(new(Memory))
		defer r.Close()
		if allocations := testing.AllocsPerRun(100, func() { r.call(time.Now()) }); allocations != 0 {
			t.Errorf("a call takes %v allocations", allocations)
		}
	})
}

// BenchmarkObserve measures all that the history adds to a plain call, which has two events.
func BenchmarkObserve(b *testing.B) {
	models := map[string]bool{"gpt-4.1": true, "claude-sonnet": true}
	r := NewRecorder(new(Memory), Options{Listed: func(model string) bool { return models[model] }})
	defer r.Close()
	attempt := weir.Event{
		Kind: weir.EventAttempt, Began: time.Now(), Client: "search-team", Route: "chat", Model: "gpt-4.1", Provider: "openai",
		Verdict: weir.OK, Usage: weir.Usage{Input: 900, Output: 200, Cost: weir.Dollar / 300},
	}
	call := attempt
	call.Kind = weir.EventCall
	b.ReportAllocs()
	for b.Loop() {
		r.Observe(&attempt)
		r.Observe(&call)
	}
}
