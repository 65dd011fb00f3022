package usage

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
)

const (
	saveEvery = time.Second
	// maxUnsavedDays is how old a day's usage may grow while it cannot be saved, before it is given up.
	maxUnsavedDays = 7
	// closeTimeout is how long Close waits for a store that does not answer.
	closeTimeout = 3 * time.Second

	writerNameLength = 12
)

// Options are how a Recorder learns of the configuration, and tells of its troubles. All must be set.
type Options struct {
	// Listed reports whether a model's name is in the configuration. It is asked for every call.
	Listed func(model string) bool
	// OnChange is told the cause when saving begins to fail, and nil when it works again.
	OnChange func(error)
	// OnLoss is told of usage that is given up without the store having confirmed it.
	OnLoss func(Day, Counts)
	// Failing is why saving is known to fail from the start, or nil. OnChange is not told of that.
	Failing error
}

// Recorder counts the engine's events in memory, and saves them in the background. No call waits for the
// store. It is safe for concurrent use, and must be closed.
type Recorder struct {
	store   Store
	options Options
	writer  string

	stop chan struct{}
	done chan struct{} // closed when the goroutine has ended

	mu sync.Mutex // guards the rest, and each batch until it is sealed
	// unsaved is in the order of its serials. A day has at most two: one that is sealed, and one that is not.
	unsaved    []*pending
	lastSerial int64
}

// pending is a batch that the store has not confirmed. It takes events until it is first sent, which seals
// it. From then on it never changes, so that it is the same batch if it has to be sent again.
type pending struct {
	serial int64
	day    Day
	table  Table
	sealed bool
}

// NewRecorder returns a Recorder that saves to store.
func NewRecorder(store Store, o Options) *Recorder {
	r := &Recorder{
		store:   store,
		options: o,
		writer:  rand.Text()[:writerNameLength],
		stop:    make(chan struct{}),
		done:    make(chan struct{}),
	}
	go r.run()
	return r
}

// Observe takes note of an event. All of a call belongs to the day on which it arrived.
func (r *Recorder) Observe(e *weir.Event) {
	row := Row{Counts: countsOf(e)}
	if row.Counts == (Counts{}) {
		return
	}
	row.Key = Key{
		Client:   Name(e.Client),
		Model:    Name(e.Model),
		Route:    Name(e.Route),
		Provider: Name(e.Provider),
		Unlisted: e.Model != "" && !r.options.Listed(e.Model),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.openLocked(DayOf(e.Began)).table.Add(&row)
}

// openLocked returns the batch that takes a day's events.
func (r *Recorder) openLocked(day Day) *pending {
	for _, p := range r.unsaved {
		if p.day == day && !p.sealed {
			return p
		}
	}
	r.lastSerial++
	p := &pending{serial: r.lastSerial, day: day}
	r.unsaved = append(r.unsaved, p)
	return p
}

// run saves regularly, and once more when the Recorder is closed.
func (r *Recorder) run() {
	defer close(r.done)
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	wasFailing := r.options.Failing != nil
	for stopped := false; !stopped; {
		select {
		case <-r.stop:
			stopped = true
		case <-ticker.C:
		}
		tried, err := r.save()
		if failing := err != nil; tried && failing != wasFailing {
			r.options.OnChange(err)
			wasFailing = failing
		}
		oldest := DayOf(time.Now()) - maxUnsavedDays
		r.giveUp(func(p *pending) bool { return p.day < oldest })
	}
}

// save sends each batch in turn, and returns the first error. A batch that fails holds back the later one
// of its own day, but no other day.
func (r *Recorder) save() (tried bool, err error) {
	r.mu.Lock()
	due := slices.Clone(r.unsaved)
	r.mu.Unlock()

	var failedDays []Day
	for _, p := range due {
		if slices.Contains(failedDays, p.day) {
			continue
		}
		if sendErr := r.send(p); sendErr != nil {
			failedDays = append(failedDays, p.day)
			err = cmp.Or(err, sendErr)
		}
	}
	return len(due) > 0, err
}

// send seals a batch and hands it to the store. It forgets the batch once the store has confirmed it.
func (r *Recorder) send(p *pending) error {
	r.mu.Lock()
	p.sealed = true
	r.mu.Unlock()
	if err := r.store.AddUsage(r.batchOf(p)); err != nil {
		return err
	}
	r.remove(func(other *pending) bool { return other == p })
	return nil
}

// batchOf returns a copy of p. The caller holds the mutex, unless p is sealed.
func (r *Recorder) batchOf(p *pending) Batch {
	return Batch{Writer: r.writer, Serial: p.serial, Day: p.day, Rows: slices.Collect(p.table.Rows())}
}

// remove takes the batches that match out of those that wait, and returns them.
func (r *Recorder) remove(matches func(*pending) bool) (removed []*pending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.unsaved {
		if matches(p) {
			removed = append(removed, p)
		}
	}
	r.unsaved = slices.DeleteFunc(r.unsaved, matches)
	return removed
}

// giveUp drops the batches that match, and tells OnLoss what each day has lost.
func (r *Recorder) giveUp(matches func(*pending) bool) {
	lost := map[Day]Counts{}
	for _, p := range r.remove(matches) {
		sum := lost[p.day]
		for row := range p.table.Rows() {
			sum.add(&row.Counts)
		}
		lost[p.day] = sum
	}
	for day, counts := range lost {
		r.options.OnLoss(day, counts)
	}
}

// Report answers a query from the store, and from what this Recorder has yet to save.
func (r *Recorder) Report(ctx context.Context, q Query) (*Report, error) {
	// The copy is made before the store is read. A batch that is saved in between is then in both, where
	// its serial shows that, and never in neither.
	r.mu.Lock()
	var unsaved []Batch
	for _, p := range r.unsaved {
		unsaved = append(unsaved, r.batchOf(p))
	}
	r.mu.Unlock()
	return read(ctx, r.store, q, unsaved)
}

// Close saves for the last time, and tells OnLoss of what is left. It must be called only once.
func (r *Recorder) Close() {
	close(r.stop)
	select {
	case <-r.done:
	case <-time.After(closeTimeout):
	}
	r.giveUp(func(*pending) bool { return true })
}
