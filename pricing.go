package weir

import (
	"sync/atomic"

	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/wire/format"
)

// This file says what an attempt has cost, and the most that one can. A cost comes from the first of these
// that there is: the model's own price, the provider's report, and the price list. An operator's price comes
// first because it may hold what the provider does not know, such as a discount or a markup.

// bill returns an attempt's tokens with their cost.
func (l *lane) bill(tokens format.Usage, answer *format.Answer) Usage {
	usage := Usage{
		Input:        tokens.Input,
		CacheRead:    tokens.CacheRead,
		CacheWrite:   tokens.CacheWrite,
		CacheWrite1h: tokens.CacheWrite1h,
		Output:       tokens.Output,
		Reasoning:    tokens.Reasoning,
		Estimated:    !tokens.Reported,
	}
	switch {
	case answer.Unbilled:
	case l.model.Price != nil:
		usage.Cost = l.model.Price.Cost(usage)
	case answer.Billing.HasCost:
		usage.Cost = USD(prices.Steps(answer.Billing.Cost))
		l.reportsCost.Store(true)
		l.surcharge.note(usage.Cost - l.listCost(tokens, answer.Billing.Tier))
	case l.entry.Priced():
		usage.Cost = l.listCost(tokens, answer.Billing.Tier)
	default:
		usage.Unpriced = usage.tokens() > 0
	}
	return usage
}

// listCost returns what tokens cost by the list, or zero if it has no price for them.
func (l *lane) listCost(tokens format.Usage, tier format.Tier) USD {
	if !l.entry.Priced() {
		return 0
	}
	return USD(l.entry.Rates(tokens.Prompt(), tier).Cost(tokens))
}

// isPriced reports whether the lane's attempts have a price before they are sent.
func (l *lane) isPriced() bool { return l.model.Price != nil || l.entry.Priced() }

// priceStatus returns ModelStatus.Priced and PriceEntry for the lane, whose model is now m.
func (l *lane) priceStatus(m *model) (priced bool, entryKey string) {
	if entry := m.entry(l.key); m.Price == nil && entry.Priced() {
		return true, entry.Key
	}
	return m.Price != nil || l.reportsCost.Load(), ""
}

// dearestCost returns the most that so many tokens can cost at the lane's prices, as when the provider writes
// all input to its cache for an hour. The request is priced as one with up to mostInput tokens.
func (l *lane) dearestCost(input, output, mostInput int) USD {
	if p := l.model.Price; p != nil {
		dearest := Price{Input: max(p.Input, value(p.CacheRead), value(p.CacheWrite), value(p.CacheWrite1h)), Output: p.Output}
		return dearest.Cost(Usage{Input: input, Output: output})
	}
	if !l.entry.Priced() {
		return 0
	}
	inputRate, outputRate := l.entry.Dearest(mostInput)
	return USD(int64(input)*inputRate + int64(output)*outputRate)
}

// likelySurcharge returns how much the provider may well report beyond the lane's prices.
func (l *lane) likelySurcharge() USD {
	if l.model.Price != nil {
		return 0
	}
	return USD(l.surcharge.most.Load())
}

// surcharge is the most by which the costs that a provider has reported of late were above the list's, as
// with a fee for each request. With no price in the list, it is the dearest of those costs.
type surcharge struct {
	most atomic.Int64
}

// surchargeMemory is the number of reports over which a surcharge fades by a factor of e.
const surchargeMemory = 64

func (s *surcharge) note(excess USD) {
	for {
		old := s.most.Load()
		faded := old - old/surchargeMemory
		if s.most.CompareAndSwap(old, max(faded, int64(excess))) {
			return
		}
	}
}
