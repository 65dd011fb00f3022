package format

import (
	"cmp"
	"strconv"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// MaxCost is the most dollars that a provider is believed to charge for one attempt. The dearest real
// ones come to about a tenth of it.
const MaxCost = 1000

// ticksPerDollar is xAI's unit of cost.
const ticksPerDollar = 1e10

// Billing is what a reply says of how it is charged. The zero Billing says nothing.
type Billing struct {
	Tier Tier
	// Cost is in dollars, from zero to MaxCost. It means something only with HasCost.
	Cost    float64
	HasCost bool
}

// Update takes what a later report says, and keeps what it leaves out.
func (b *Billing) Update(later Billing) {
	b.Tier = cmp.Or(later.Tier, b.Tier)
	if later.HasCost {
		b.Cost = later.Cost
		b.HasCost = true
	}
}

// Tier is a level of service that has prices of its own. The zero Tier is none that was stated.
type Tier uint8

// The tiers.
const (
	Standard Tier = iota + 1
	Flex
	Priority
)

// ReadTier reads the name of the tier that served the call, in any provider's words.
func (b *Billing) ReadTier(s *jsonscan.Scanner) {
	switch string(s.Str()) {
	case "", "auto": // The provider has yet to choose.
	case "flex", "ON_DEMAND_FLEX":
		b.Tier = Flex
	case "priority", "ON_DEMAND_PRIORITY":
		b.Tier = Priority
	default:
		b.Tier = Standard
	}
}

// Charges gathers the members of one usage object that state its cost. The zero Charges has none.
type Charges struct {
	charged  amount // by the provider itself
	upstream amount // by the provider behind a reseller
	// A reseller says whether it called that provider on the customer's own key, or on its own.
	onOwnKey, resold bool
}

// amount is a number of dollars that may not have been given.
type amount struct {
	dollars float64
	given   bool
}

// Read reads the value under key if that is about the cost, and otherwise leaves it unread.
func (c *Charges) Read(key []byte, s *jsonscan.Scanner) {
	switch string(key) {
	case "cost":
		if s.Peek() == '{' { // Perplexity
			c.charged = readAmountUnder("total_cost", s)
		} else { // OpenRouter
			c.charged = readAmount(s)
		}
	case "cost_in_usd_ticks":
		c.charged = readAmount(s)
		c.charged.dollars /= ticksPerDollar
	case "cost_details":
		c.upstream = readAmountUnder("upstream_inference_cost", s)
	case "is_byok":
		c.onOwnKey = s.Peek() == 't'
		c.resold = s.Peek() == 'f'
	}
}

// Billing returns the whole cost of the attempt, if the charges show it and it can be believed.
func (c *Charges) Billing() Billing {
	total := c.charged.dollars
	switch {
	case !c.charged.given:
		return Billing{}
	case c.onOwnKey && c.upstream.dollars == 0:
		return Billing{} // The reseller's fee is only a part of the cost.
	case c.onOwnKey:
		total += c.upstream.dollars
	case total == 0 && !c.resold:
		// A server may write zero for a cost that it does not know, as Azure does for xAI's models.
		return Billing{}
	}
	if total > MaxCost {
		return Billing{}
	}
	return Billing{Cost: total, HasCost: true}
}

// readAmount reads any value. Only a number that is not negative gives an amount.
func readAmount(s *jsonscan.Scanner) amount {
	text := s.Skip()
	if len(text) == 0 || !jsonscan.IsDigit(text[0]) {
		return amount{}
	}
	dollars, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return amount{}
	}
	return amount{dollars: dollars, given: true}
}

// readAmountUnder reads the amount that an object has under a key.
func readAmountUnder(name string, s *jsonscan.Scanner) (a amount) {
	for key := range s.Members() {
		if string(key) == name {
			a = readAmount(s)
		}
	}
	return a
}
