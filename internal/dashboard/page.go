package dashboard

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	"github.com/weir/weir"
)

//go:embed static
var static embed.FS

// Page serves the page at / and its files, which load nothing from elsewhere.
func Page() http.Handler {
	files, _ := fs.Sub(static, "static") // it is embedded
	server := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		server.ServeHTTP(w, r)
	})
}

// Live is all that the page shows. Unlike /status, it may change from one version to the next.
type Live struct {
	Models   []weir.ModelStatus      `json:"models"`
	Clients  []weir.ClientStatus     `json:"clients"`
	Totals   Totals                  `json:"totals"`
	Calls    []callsPoint            `json:"calls"`
	Tracks   map[string][]modelPoint `json:"tracks"`
	Troubles []trouble               `json:"troubles"`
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

// Live returns the page's data, given the present state.
func (b *Board) Live(s weir.Snapshot) Live {
	live := Live{Clients: s.Clients, Totals: b.Totals(), Tracks: map[string][]modelPoint{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	for name, t := range b.history.models {
		live.Tracks[name] = t.points
	}
	var ailing int
	live.Models = slices.DeleteFunc(s.Models, func(m weir.ModelStatus) bool {
		hidden := b.history.trackOf(m.Model) == nil
		if hidden && m.Breaker != weir.BreakerClosed {
			ailing++
		}
		return hidden
	})
	if hidden := len(s.Models) - len(live.Models); hidden > 0 {
		live.Notices = []string{fmt.Sprintf("Models with no room on this page: %d, of which out of service: %d. /status has them all.", hidden, ailing)}
	}
	live.Calls, live.Troubles = b.history.calls, b.troubles.ended
	return live
}
