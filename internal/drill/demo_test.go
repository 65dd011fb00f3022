package drill

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/clock"
)

func TestTheDemoShowsWhatItSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		results, err := playDemo(t.Context(), clock.Fast(demoSpeed))
		if err != nil {
			t.Fatal(err)
		}
		if took := time.Since(began); took > 20*time.Second {
			t.Errorf("the demo took %v of virtual time", took)
		}
		shown := render(t, func(w io.Writer) error { return writeDemo(w, results) })
		if strings.Count(shown, "Plain SDK") != len(demoScenes) {
			t.Errorf("a scene is missing:\n%s", shown)
		}
		for _, r := range results {
			sdk, weir := r.Without, r.With
			var holds bool
			switch r.Name {
			case "overload":
				aboutAsMany := weir.Answered >= sdk.Answered-2
				fewInVain := 100*weir.InVain <= 3*weir.Calls
				holds = sdk.Answered < 90 && aboutAsMany && fewInVain
			case "slow":
				holds = weir.Answered >= 99 && weir.P95 < sdk.P95/2
			default:
				holds = weir.Answered >= max(99, sdk.Answered)
			}
			if !holds {
				t.Errorf("%s: the SDK has %v, and Weir %v", r.Name, sdk.Cells(), weir.Cells())
			}
		}
	})
}
