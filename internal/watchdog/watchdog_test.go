package watchdog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/clock"
)

func TestTheFirstRunningTimeoutExpires(t *testing.T) {
	tests := []struct {
		name  string
		run   func(w *Watchdog)
		want  Expiry
		after time.Duration
	}{
		{
			name: "the earlier of two, started second",
			run: func(w *Watchdog) {
				w.Start(Attempt, time.Now(), time.Minute)
				w.Start(Connect, time.Now(), time.Second)
			},
			want:  Expiry{Timeout: Connect, Length: time.Second},
			after: time.Second,
		},
		{
			name: "not one that was cleared",
			run: func(w *Watchdog) {
				w.Start(Connect, time.Now(), time.Second)
				w.Start(Attempt, time.Now(), time.Minute)
				w.Clear(Connect)
			},
			want:  Expiry{Timeout: Attempt, Length: time.Minute},
			after: time.Minute,
		},
		{
			name: "from its last restart",
			run: func(w *Watchdog) {
				for range 5 {
					w.Start(Idle, time.Now(), 2*time.Second)
					time.Sleep(time.Second)
				}
			},
			want:  Expiry{Timeout: Idle, Length: 2 * time.Second},
			after: 6 * time.Second,
		},
		{
			name: "from when it began, not when it was started",
			run: func(w *Watchdog) {
				w.Start(Idle, time.Now(), 0)
				w.Start(Deadline, time.Now().Add(-4*time.Second), 5*time.Second)
			},
			want:  Expiry{Timeout: Deadline, Length: 5 * time.Second},
			after: time.Second,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var w Watchdog
				began := time.Now()
				ctx := w.Watch(t.Context(), clock.Clock{})
				tt.run(&w)
				<-ctx.Done()
				got, _ := w.Expired()
				if after := time.Since(began); got != tt.want || after != tt.after {
					t.Errorf("%+v after %v, want %+v after %v", got, after, tt.want, tt.after)
				}
			})
		})
	}
}

func TestAStoppedWatchdogBlamesNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watchdog
		ctx := w.Watch(t.Context(), clock.Clock{})
		w.Start(Connect, time.Now(), time.Second)
		w.Stop()
		w.Start(Write, time.Now(), time.Second)
		time.Sleep(time.Minute)
		if expiry, expired := w.Expired(); expired || ctx.Err() == nil {
			t.Errorf("expiry %+v, and the context's error is %v", expiry, ctx.Err())
		}
	})
}
