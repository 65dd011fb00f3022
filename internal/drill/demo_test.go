package drill

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/clock"
)

func TestDemo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trials, err := Demo(t.Context(), clock.Fast(demoSpeed))
		if err != nil {
			t.Fatal(err)
		}
		bare, plain, weir := trials[0], trials[1], trials[2]
		if bare.Answered > 300 || bare.Silent == 0 || plain.Silent == 0 || plain.Provider.Refused < 500 {
			t.Errorf("the provider is too kind: %+v, %+v", bare.Provider, plain.Provider)
		}
		if weir.Answered < 585 || weir.Silent != 0 || weir.Provider.Refused > 6 {
			t.Errorf("Weir answered %d and passed off %d: %+v", weir.Answered, weir.Silent, weir.Provider)
		}
	})
}

func TestShowDemo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		began := time.Now()
		if err := ShowDemo(t.Context(), &out); err != nil {
			t.Fatal(err)
		}
		if took := time.Since(began); took > 20*time.Second {
			t.Errorf("the demo took %v of virtual time", took)
		}
		if !strings.Contains(out.String(), "Plain retries") {
			t.Errorf("the table is missing:\n%s", &out)
		}
	})
}
