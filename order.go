package weir

import (
	"slices"

	"github.com/weir/weir/internal/affinity"
	"github.com/weir/weir/internal/wire"
)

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
