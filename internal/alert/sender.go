package alert

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/clock"
)

const (
	maxQueued = 256         // alerts for one target
	minGap    = time.Second // between one alert and the next, because Slack takes one a second

	// The backoff doubles after each try, so that the tries span about six minutes.
	maxTries    = 10
	baseBackoff = time.Second
	maxBackoff  = 2 * time.Minute
)

// sender delivers one target's alerts, one at a time and in order, so that an incident's end never
// arrives before its beginning. Each target has its own, so one that is down delays no other.
type sender struct {
	target Target
	log    *slog.Logger
	queue  chan Alert    // closed by the Notifier when the target is removed
	done   chan struct{} // closed when run has returned

	lastPost time.Time // used only by run's goroutine
}

func newSender(target Target, log *slog.Logger) *sender {
	return &sender{
		target: target,
		log:    log,
		queue:  make(chan Alert, maxQueued),
		done:   make(chan struct{}),
	}
}

// run returns when the queue is closed and empty. Once ctx has ended, it discards what is left.
func (s *sender) run(ctx context.Context) {
	defer close(s.done)
	for a := range s.queue {
		s.deliver(ctx, a)
	}
}

func (s *sender) deliver(ctx context.Context, a Alert) {
	var realTime clock.Clock
	wait := minGap - time.Since(s.lastPost)
	for try := 1; ; try++ {
		if !realTime.Sleep(ctx, wait) {
			return
		}
		retry, err := s.target.post(ctx, a)
		s.lastPost = time.Now()
		if err == nil {
			return
		}
		if !retry.allowed || try == maxTries {
			s.log.Warn("alert not delivered", "kind", s.target.Kind, "alert", a.ID, "tries", try, "cause", err)
			return
		}
		backoff := baseBackoff << (try - 1)
		wait = min(max(backoff, retry.after), maxBackoff)
	}
}
