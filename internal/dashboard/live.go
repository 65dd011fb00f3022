package dashboard

import (
	"fmt"

	"github.com/weir/weir"
)

// Live is all that the page shows. Only the page reads it, so unlike /status it may change from one
// version to the next. Its lists share memory with the Board, and must not be changed.
type Live struct {
	Models  []weir.ModelStatus      `json:"models"`
	Clients []weir.ClientStatus     `json:"clients"`
	Totals  Totals                  `json:"totals"`
	Calls   []callsPoint            `json:"calls"`
	Tracks  map[string][]modelPoint `json:"tracks"`
	// Notices are troubles of the gateway itself.
	Notices []string `json:"notices"`
	// Switches are the demo's.
	Switches []Switch `json:"switches"`
}

// Switch is a simulated provider that the page has buttons for. Each posts to switch?name=…&state=….
type Switch struct {
	Name   string   `json:"name"`
	State  string   `json:"state"`
	States []string `json:"states"`
}

// Live returns the page's data, given the engine's present state. It reuses the memory of s.Models.
func (b *Board) Live(s weir.Snapshot) Live {
	live := Live{
		Clients: s.Clients,
		Totals:  b.Totals(),
		Tracks:  map[string][]modelPoint{},
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	live.Calls = b.history.calls
	for name, t := range b.history.models {
		live.Tracks[name] = t.points
	}

	// The page shows only the models that have charts, and says how many others there are.
	var hidden, hiddenOutOfService int
	live.Models = s.Models[:0]
	for _, m := range s.Models {
		if b.history.trackOf(m.Model) != nil {
			live.Models = append(live.Models, m)
			continue
		}
		hidden++
		if m.Breaker != weir.BreakerClosed {
			hiddenOutOfService++
		}
	}
	if hidden > 0 {
		const notice = "Models with no room on this page: %d, of which out of service: %d. /status has them all."
		live.Notices = []string{fmt.Sprintf(notice, hidden, hiddenOutOfService)}
	}
	return live
}
