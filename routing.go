package weir

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/affinity"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
)

// routing is a call's candidates in order of preference, and how far it has got with them. The order is
// fixed before the first attempt, so pointers to candidates stay valid.
type routing struct {
	route        *route // nil for a request that is not a model call
	candidates   []candidate
	conversation affinity.Conversation // zero unless it has been needed

	leastInput    int  // tokens that the prompt is sure to have
	hasLeastInput bool // they have been counted

	current  *candidate // the last one turned to, or nil
	diverted *failure   // why the first candidate is not the current one, or nil

	// lastFailure is what the caller is told if no candidate serves, and lastFailed is whose it was.
	lastFailure *failure
	lastFailed  *candidate
}

// find fills in the candidates for a request of a client, which may be nil. Whether or not it fails,
// releaseLanes must be called.
func (r *routing) find(t *Transport, cat *catalog, in *inbound, client *client) *failure {
	if !in.facts.IsModelCall() {
		return r.findOther(t, cat, in, client)
	}
	if f := r.findRoute(cat, in, client); f != nil {
		return f
	}
	r.candidates = make([]candidate, 0, len(r.route.models))
	for _, m := range r.route.models {
		k := candidate{state: eligible, home: m.provider == r.route.home}
		k.callerKey = m.provider.host.TakesKeyOf(in.request, k.home)
		k.lane, k.pin = t.laneFor(m, in, k.callerKey)
		if k.lane == nil {
			return overloaded(fmt.Sprintf("%d pairs of model and key are in use already", maxLanes))
		}
		if why := k.lane.target.Accepts(&in.facts.Endpoint); why != nil {
			k.move(ruledOut, unfit(k.lane, why))
		}
		r.candidates = append(r.candidates, k)
	}
	r.order(&t.affinity, in)
	if in.steering != nil {
		return r.keepOnly(t, in.steering.Models)
	}
	return nil
}

// keepOnly drops the candidates whose models do not have one of these keys.
func (r *routing) keepOnly(t *Transport, keys []string) *failure {
	kept := r.candidates[:0]
	for _, k := range r.candidates {
		if slices.Contains(keys, k.model().key) {
			kept = append(kept, k)
		} else if k.pin != nil {
			t.lanes.Release(k.pin)
		}
	}
	r.candidates = kept
	if len(kept) == 0 {
		return invalid("the request is for none of the models that it may go to")
	}
	return nil
}

// findRoute looks up the model that a request names.
func (r *routing) findRoute(cat *catalog, in *inbound, client *client) *failure {
	name := in.facts.Model
	var key string
	r.route, key = cat.routeFor(name)
	listed := key == name
	switch {
	case name == "" && !in.hasHost():
		return invalid(`the request names no "model"`)
	case !client.mayAsk(key):
		r.route = nil
		return client.notItsRoute()
	case strings.Contains(name, "..") && !listed && !in.hasHost():
		// The name may become part of a path at the provider.
		return invalid(`the model's name must not hold ".."`)
	case name == "", in.signed, in.facts.Enveloped, r.route == nil && in.hasHost():
		r.route = cat.direct
	case r.route == nil:
		known := strings.Join(slices.Concat(cat.routeNames, cat.prefixes), ", ")
		return refusal(http.StatusNotFound, errcode.NoModel, fmt.Sprintf("there is no model %q; the models are: %s", name, known))
	case len(r.route.models) == 0:
		return allDisabled(name)
	}
	return nil
}

// releaseLanes lets the cache evict the lanes that the call has used.
func (r *routing) releaseLanes(t *Transport) {
	for k := range r.all() {
		if k.pin != nil {
			t.lanes.Release(k.pin)
		}
	}
}

// all yields the candidates in order of preference.
func (r *routing) all() iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		for i := range r.candidates {
			if !yield(&r.candidates[i]) {
				return
			}
		}
	}
}

func (r *routing) first() *candidate { return &r.candidates[0] }

// roleOf returns the role of the next attempt on k.
func (r *routing) roleOf(k *candidate) Role {
	switch {
	case k != r.first():
		return RoleFallback
	case k.attempts > 0:
		return RoleRetry
	}
	return RoleFirst
}

// hasFallback reports whether a candidate other than k is at hand, and not too slow to take the call.
func (r *routing) hasFallback(now time.Time, k *candidate) bool {
	for other := range r.all() {
		if other != k && other.atHand(now) && !r.avoids(now, other) {
			return true
		}
	}
	return false
}

// soonestWithRoom returns, of the candidates whose breakers would let the call through, the one that
// should have room soonest. Of equals it is the one that has been waited for least. It may be nil.
func (r *routing) soonestWithRoom(now time.Time) *candidate {
	var best *candidate
	for k := range r.all() {
		if !k.inPlay() || k.outlook(now, true).Wait > 0 {
			continue
		}
		if best == nil {
			best = k
			continue
		}
		order := cmp.Or(cmp.Compare(k.reopens(now), best.reopens(now)), cmp.Compare(k.queued, best.queued))
		if order < 0 {
			best = k
		}
	}
	return best
}

// soonestToRecover returns, of the candidates whose open breakers are worth waiting for, the one with
// the shortest wait. It may be nil.
func (r *routing) soonestToRecover(now time.Time) (best *candidate, outlook breaker.Outlook) {
	for k := range r.all() {
		if !k.inPlay() {
			continue
		}
		look := k.outlook(now, true)
		if look.Wait == 0 {
			return k, look // It has recovered since the call last looked.
		}
		if look.Changed != nil && (best == nil || look.Wait < outlook.Wait) {
			best = k
			outlook = look
		}
	}
	return best, outlook
}

// turnTo makes k the current candidate. If that is a fallback, it returns the one that is left and why.
func (r *routing) turnTo(now time.Time, k *candidate) (from *candidate, why *failure) {
	from = cmp.Or(r.current, r.first())
	if from == k {
		r.current = k
		return nil, nil
	}
	why = from.obstacle(now)
	r.moveTo(k, from, why)
	return from, why
}

// moveTo makes k the current candidate in place of another, which is left for a reason.
func (r *routing) moveTo(k, from *candidate, why *failure) {
	r.current = k
	switch r.first() {
	case k:
		r.diverted = nil
	case from:
		r.diverted = why
	}
}

// fallbackReason returns the code for why the call left its first candidate, or "" if it did not.
func (r *routing) fallbackReason() string {
	if r.diverted == nil {
		return ""
	}
	return r.diverted.fallbackReason()
}

// noteFailure keeps the failure of an attempt on k, if it is the best account so far of what went wrong.
// A model that cannot take the request must not hide what went wrong with one that could.
func (r *routing) noteFailure(k *candidate, f *failure) {
	firstTooLarge := f.Verdict == fault.TooLarge && r.lastFailure == nil
	if f.unsent || f.Scope == fault.OfPairing && !firstTooLarge && !f.MakesCallerResend() {
		return
	}
	r.lastFailure = f
	r.lastFailed = k
}

// callerCanMend reports whether the caller, once it is told of the last failure, will send a request that
// the next model can serve. That is sooner than waiting for a model which has failed.
func (r *routing) callerCanMend() bool {
	return r.lastFailure != nil && r.lastFailure.MakesCallerResend()
}

// blame returns the candidate and the failure that stand for a call which has run out of candidates.
func (r *routing) blame(now time.Time) (*candidate, *failure) {
	if r.lastFailure != nil {
		return r.lastFailed, r.lastFailure
	}
	var soonest *candidate
	for k := range r.all() {
		if k.state != ruledOut && (soonest == nil || k.reopens(now) < soonest.reopens(now)) {
			soonest = k
		}
	}
	if soonest != nil {
		return soonest, soonest.obstacle(now)
	}
	// All are ruled out. A budget comes first, since it does not mean that the request is at fault.
	for k := range r.all() {
		if k.failure.code == errcode.Budget {
			return k, k.failure
		}
	}
	// A model that was asked has more to say than one that could not be.
	for k := range r.all() {
		if k.attempts > 0 {
			return k, k.failure
		}
	}
	return r.first(), r.first().failure
}

// reopens returns the shortest time after which a candidate is known to take calls again, or zero.
func (r *routing) reopens(now time.Time) (wait time.Duration) {
	for k := range r.all() {
		if k.state == ruledOut || !k.lane.metered {
			continue
		}
		reopens := k.reopens(now)
		if k.failure != nil && k.failure.Verdict == fault.Exhausted {
			// The breaker probes sooner than the provider said, but a caller should not count on that.
			reopens = max(reopens, k.failure.Wait)
		}
		wait = shorter(wait, reopens)
	}
	return wait
}
