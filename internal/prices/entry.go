package prices

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/wire/format"
)

// StepsPerDollar is how finely money is counted. A step is one weir.USD.
const StepsPerDollar = 1e11

// Steps returns the whole number of steps that is nearest to an amount, but never none for an amount that
// is not zero.
func Steps(dollars float64) int64 {
	steps := int64(math.Round(dollars * StepsPerDollar))
	if dollars > 0 {
		return max(steps, 1)
	}
	return steps
}

// Kind is a kind of token that has a price of its own.
type Kind uint8

// The kinds.
const (
	Input Kind = iota
	Output
	CacheRead
	CacheWrite
	CacheWrite1h
	numKinds
)

// Rates has the price in steps of one token of each kind.
type Rates [numKinds]int64

// Cost returns what the tokens cost, in steps.
func (r Rates) Cost(u format.Usage) int64 {
	return int64(u.Input)*r[Input] +
		int64(u.Output)*r[Output] +
		int64(u.CacheRead)*r[CacheRead] +
		int64(u.CacheWrite-u.CacheWrite1h)*r[CacheWrite] +
		int64(u.CacheWrite1h)*r[CacheWrite1h]
}

// Entry is what a list says of one model. It does not change.
type Entry struct {
	// Key is its name in the list.
	Key string
	// Flaw says why it has no price, or is empty if it has one.
	Flaw string
	// MaxInput is the most tokens that a prompt may have, or zero if that is not known.
	MaxInput int

	seller string  // the list's name for the provider
	prices []price // only those that are listed; nil if there is a Flaw
}

// price is what one token of a kind costs, at a tier, in a request that has more than so many tokens of input.
type price struct {
	steps int64
	above int32 // zero for a request of any length
	kind  Kind
	tier  format.Tier
}

func allZero(prices []price) bool {
	return !slices.ContainsFunc(prices, func(p price) bool { return p.steps > 0 })
}

// Priced reports whether e, which may be nil, has prices. Rates and Dearest may be called only if it has.
func (e *Entry) Priced() bool { return e != nil && e.Flaw == "" }

// Rates returns the prices for the whole of a request that has so many tokens of input, cached or not, and
// is served at a tier. Cached input that has no price of its own costs what other input does.
func (e *Entry) Rates(input int, tier format.Tier) (r Rates) {
	rateOr := func(kind Kind, otherwise int64) int64 {
		standard, hasStandard := e.priceAt(kind, input, format.Standard)
		own, hasOwn := e.priceAt(kind, input, tier)
		switch {
		case hasOwn && own.above >= standard.above:
			return own.steps
		case hasOwn:
			// The list prices the length and the tier, but not both together. Too low a cost is the worse error.
			return max(own.steps, standard.steps)
		case hasStandard:
			return standard.steps
		}
		return otherwise
	}
	r[Input] = rateOr(Input, 0)
	r[Output] = rateOr(Output, 0)
	r[CacheRead] = rateOr(CacheRead, r[Input])
	r[CacheWrite] = rateOr(CacheWrite, r[Input])
	r[CacheWrite1h] = max(rateOr(CacheWrite1h, 0), r[CacheWrite])
	return r
}

// priceAt returns the price of a kind at a tier that is for the longest length which the input is above.
func (e *Entry) priceAt(kind Kind, input int, tier format.Tier) (best price, found bool) {
	for _, p := range e.prices {
		longEnough := p.above == 0 || input > int(p.above)
		if p.kind == kind && p.tier == tier && longEnough && p.above >= best.above {
			best = p
			found = true
		}
	}
	return best, found
}

// Dearest returns the highest prices that a token of input and one of output can meet, in a request that has
// at most so much input. That is at any tier, since an account's own settings can choose one.
func (e *Entry) Dearest(mostInput int) (input, output int64) {
	for _, p := range e.prices {
		switch {
		case p.above > 0 && mostInput <= int(p.above):
		case p.kind == Output:
			output = max(output, p.steps)
		default:
			input = max(input, p.steps)
		}
	}
	return input, output
}

// Lengths returns the counts of input tokens above which other prices apply, in order.
func (e *Entry) Lengths() (lengths []int) {
	for _, p := range e.prices {
		if p.above > 0 {
			lengths = append(lengths, int(p.above))
		}
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

// HasTier reports whether e has prices for a tier.
func (e *Entry) HasTier(tier format.Tier) bool {
	return slices.ContainsFunc(e.prices, func(p price) bool { return p.tier == tier })
}
