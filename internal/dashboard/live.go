package dashboard

import (
	"slices"
)

// Live is all that the page draws. Only the page reads it, so unlike /status it may change from one
// version to the next.
type Live struct {
	// Its Models are only those that the page has asked for, and MoreModels counts the rest.
	Figures
	MoreModels int `json:"more_models"`

	Frozen      bool             `json:"frozen"` // the charts have stopped
	Chart       chart            `json:"chart"`
	ModelCharts map[string]chart `json:"model_charts"`

	// FirstCall is nil once there has been one.
	FirstCall *FirstCall `json:"first_call"`
	// Notices are troubles of the gateway itself.
	Notices []string `json:"notices"`
	// Switches are the demo's.
	Switches []Switch `json:"switches"`
}

// FirstCall is what the page needs to show how a call is made.
type FirstCall struct {
	Model string `json:"model"`
	// Key names the variable that stands for the key to send. It is empty if none is needed.
	Key string `json:"key"`
}

// Switch is a simulated provider that the page has buttons for. Each posts to switch?name=…&state=….
type Switch struct {
	Name   string   `json:"name"`
	State  string   `json:"state"`
	States []string `json:"states"`
}

// Live returns the page's data, with at most so many models. first is passed on if there has been no call.
func (b *Board) Live(g Gateway, mostModels int, first FirstCall) Live {
	figures, _, r := b.figures(g)
	live := Live{Figures: figures, Frozen: r.frozen(), Chart: callsChart(r.calls), ModelCharts: map[string]chart{}}
	if !r.anyCall && g.InFlight == 0 {
		live.FirstCall = &first
	}

	// The configured models come first. Within each kind, rows keep their places unless some must be left out.
	tooMany := len(live.Models) > mostModels
	if tooMany {
		slices.SortStableFunc(live.Models, worstFirst)
	}
	slices.SortStableFunc(live.Models, listedFirst)
	if tooMany {
		live.MoreModels = len(live.Models) - mostModels
		live.Models = live.Models[:mostModels]
	}
	for _, m := range live.Models {
		if past := r.models[m.Model]; past != nil {
			live.ModelCharts[m.Model] = modelChart(past.slots, m.Cost)
		}
	}
	return live
}

func listedFirst(a, b Model) int {
	switch {
	case a.listed == b.listed:
		return 0
	case a.listed:
		return -1
	}
	return 1
}
