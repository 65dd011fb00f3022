package weir

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/affinity"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/routetree"
	"github.com/weir/weir/internal/wire/vendors"
)

const (
	// leastRoom is added to every model's free quota, so that models with none still differ by their health.
	leastRoom = 0.01
	// crowded scales the weight of a model that has no room. It puts the model behind all that have some,
	// whatever their weights, while those that have none keep their shares among themselves.
	crowded = 1e-18
	// usualMembers is as many as a route can have for a call to order them without allocating.
	usualMembers = 8
)

// balancer orders one call's candidates, wherever its route or one within it is balanced. A conversation goes
// back to the model that served it last. A new one draws a model, by a share that is the model's health
// times its weight or, in a route that has no weights, times its free quota.
type balancer struct {
	candidates   []candidate // in the route's own order until all are ranked
	conversation affinity.Conversation
	home         string    // the model that last served it, or empty
	now          time.Time // when the call arrived
	typical      admit.Ask // what the call is likely to take of a quota
	ranked       int       // how many candidates have a rank
}

func (r *routing) balance(memory *affinity.Memory, in *inbound) {
	if r.route.balancing == nil {
		return
	}
	conversation := r.identify(in)
	input := in.facts.Input
	b := balancer{
		candidates:   r.candidates,
		conversation: conversation,
		home:         memory.Home(conversation),
		now:          in.arrived,
		typical: admit.Ask{Likely: admit.CostOf(vendors.Count{
			Total:  input + estimate.FirstOutput,
			Input:  input,
			Output: estimate.FirstOutput,
		})},
	}
	b.rank(r.route.balancing)
	slices.SortFunc(r.candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
}

// rank gives the next ranks to those of m's models that have none yet.
func (b *balancer) rank(m *routetree.Member) {
	switch {
	case m.Balanced:
		b.rankByLot(m)
	case m.Model == "":
		for i := range m.Members {
			b.rank(&m.Members[i])
		}
	case b.candidates[m.Place].rank == 0:
		b.ranked++
		b.candidates[m.Place].rank = b.ranked
	}
}

// lottery is the terms on which the members of one balanced route draw.
type lottery struct {
	weighted bool
	// mostRoom is the free quota of the roomiest model that has a known limit. One with no known limit has
	// infinite room, and is taken to have this much.
	mostRoom float64
}

func (b *balancer) rankByLot(route *routetree.Member) {
	type lot struct {
		index int
		score float64
	}
	terms := lottery{weighted: route.Weighted, mostRoom: b.measureRoom(route)}
	lots := make([]lot, 0, usualMembers)
	for i := range route.Members {
		lots = append(lots, lot{index: i, score: b.score(&route.Members[i], terms)})
	}
	slices.SortStableFunc(lots, func(a, b lot) int { return cmp.Compare(b.score, a.score) })
	for _, l := range lots {
		b.rank(&route.Members[l.index])
	}
}

// measureRoom notes the free quota of each of m's models, and returns the most that is finite, or 1.
func (b *balancer) measureRoom(m *routetree.Member) (most float64) {
	most = 1
	if m.Model != "" {
		k := &b.candidates[m.Place]
		k.room = k.lane.room(b.now, &b.typical)
		if !math.IsInf(k.room, 1) {
			most = max(most, k.room)
		}
	}
	for i := range m.Members {
		most = max(most, b.measureRoom(&m.Members[i]))
	}
	return most
}

// score draws m's lot. It is zero if none of its models is at hand, and infinite if the conversation's home is.
//
// An inner route draws for the models that would get the call. A balanced one has the best of its members'
// lots, which gives it the sum of their shares. Any other has the lot of its first member at hand.
func (b *balancer) score(m *routetree.Member, terms lottery) (score float64) {
	if m.Model != "" {
		return b.scoreModel(&b.candidates[m.Place], terms)
	}
	for i := range m.Members {
		next := b.score(&m.Members[i], terms)
		if holdsHome := math.IsInf(next, 1); m.Balanced || score == 0 || holdsHome {
			score = max(score, next)
		}
	}
	return score
}

func (b *balancer) scoreModel(k *candidate, terms lottery) float64 {
	m := k.model()
	switch {
	case !k.atHand(b.now):
		return 0
	case m.name == b.home:
		return math.Inf(1)
	}
	share := min(k.room, terms.mostRoom) + leastRoom
	if terms.weighted {
		share = cmp.Or(value(m.Weight), 1)
		if hasRoom := k.room >= 1 && k.lane.closedFor(b.now) <= 0; !hasRoom {
			share *= crowded
		}
	}
	return b.conversation.Score(m.name, share*k.lane.health.Share())
}
