package weir

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/affinity"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/vendors"
)

// leastRoom is added to every model's free quota, so that models with none still differ by their health.
const leastRoom = 0.01

// order puts the candidates in the order that suits this call. Each rule overrides those before it.
func (r *routing) order(memory *affinity.Memory, in *inbound) {
	if len(r.candidates) < 2 {
		return
	}
	r.balance(memory, in)
	if in.facts.Sealed {
		r.preferHome(memory, in)
	}
	if in.facts.Previous != "" {
		r.keepToIssuer(memory, in)
	}
}

// balance orders the models of a balanced route. A conversation goes back to the model that served it
// last. A new one draws a model, by a weight that is the model's free quota times its health.
func (r *routing) balance(memory *affinity.Memory, in *inbound) {
	candidates := r.candidates[r.route.balancedFrom:]
	if len(candidates) < 2 {
		return
	}
	conversation := r.identify(in)
	home := memory.Home(conversation)
	input := in.facts.Input
	typical := admit.Ask{Likely: admit.CostOf(vendors.Count{
		Total:  input + estimate.FirstOutput,
		Input:  input,
		Output: estimate.FirstOutput,
	})}

	// A model with no known limit has infinite room, and is taken to have as much as the roomiest other.
	rooms := make([]float64, len(candidates))
	mostRoom := 1.0
	for i := range candidates {
		rooms[i] = candidates[i].lane.room(in.arrived, &typical)
		if !math.IsInf(rooms[i], 1) {
			mostRoom = max(mostRoom, rooms[i])
		}
	}

	for i := range candidates {
		k := &candidates[i]
		switch {
		case !k.atHand(in.arrived):
			k.score = 0
		case k.model().name == home:
			k.score = math.Inf(1)
		default:
			room := min(rooms[i], mostRoom) + leastRoom
			k.score = conversation.Score(k.model().name, room*k.lane.health.Share())
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
}

// preferHome puts first the model that last served the conversation, since only that one is sure to
// accept the signed or encrypted reasoning in it.
func (r *routing) preferHome(memory *affinity.Memory, in *inbound) {
	if i := r.indexOf(memory.Home(r.identify(in))); i > 0 {
		home := r.candidates[i]
		copy(r.candidates[1:], r.candidates[:i])
		r.candidates[0] = home
	}
}

// keepToIssuer rules out the models that cannot have what the request goes on from. A response is known
// only to the model that issued it, and a stored conversation only to the models of that provider.
func (r *routing) keepToIssuer(memory *affinity.Memory, in *inbound) {
	i := r.indexOf(memory.Issuer(in.facts.Previous))
	if i < 0 {
		return // It came from another replica, or long ago, so each model is asked in turn.
	}
	issuer := r.candidates[i].model()
	hasIt := func(k candidate) bool {
		return k.model() == issuer || in.facts.Kept && k.model().provider == issuer.provider
	}
	i = slices.IndexFunc(r.candidates, hasIt)
	r.candidates[0], r.candidates[i] = r.candidates[i], r.candidates[0]
	for k := range r.all() {
		if !hasIt(*k) {
			k.move(ruledOut, unfit(k.lane, &wire.Unfit{Reason: "another model issued the response that it cites"}))
		}
	}
}

// indexOf returns the place of the model of that name among the candidates, or -1.
func (r *routing) indexOf(name string) int {
	return slices.IndexFunc(r.candidates, func(k candidate) bool { return k.model().name == name })
}

// identify returns the conversation that the call belongs to.
func (r *routing) identify(in *inbound) affinity.Conversation {
	switch {
	case r.conversation != 0:
	case in.options.affinity != "":
		r.conversation = affinity.Named(r.route.name, in.options.affinity)
	default:
		r.conversation = affinity.Opened(r.route.name, in.facts.Opening())
	}
	return r.conversation
}

// remember notes that k has answered the call, under an ID that may be empty.
func (r *routing) remember(memory *affinity.Memory, in *inbound, k *candidate, id string) {
	name := k.model().name
	// The answer may hold sealed reasoning. A conversation with no known home goes to the first candidate
	// anyway, so the work of identifying it is spared until some call has been served by another.
	mayHaveMoved := k != r.first() || memory.HasHomes()
	if r.conversation != 0 || len(r.candidates) > 1 && mayHaveMoved {
		memory.SetHome(r.identify(in), name)
	}
	if in.facts.Citable() && !k.plan.Translated() {
		memory.SetIssuer(id, name)
	}
	if in.facts.Kept && memory.Issuer(in.facts.Previous) == "" {
		memory.SetIssuer(in.facts.Previous, name)
	}
}
