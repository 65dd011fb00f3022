package admit

import "github.com/weir/weir/internal/wire/vendors"

// Unit is something that a limit counts.
type Unit uint8

// The units. Calls and Requests differ only for a refused attempt: configured limits count it, since
// they bound what we send, while learned limits do not, since they track what the provider accepts.
const (
	Calls    Unit = iota // attempts sent
	Requests             // attempts that the provider did not refuse
	Tokens               // this unit and those after it count tokens
	InputTokens
	OutputTokens
	NumUnits
)

// isTokens reports whether u counts tokens of some kind, and so is reserved by estimate.
func (u Unit) isTokens() bool { return u >= Tokens }

// Cost is an amount of each unit.
type Cost [NumUnits]float64

// CostOf returns the cost of one attempt with the given tokens.
func CostOf(c vendors.Count) Cost {
	return Cost{
		Calls:        1,
		Requests:     1,
		Tokens:       float64(c.Total),
		InputTokens:  float64(c.Input),
		OutputTokens: float64(c.Output),
	}
}

func (c *Cost) add(d Cost) { c.addScaled(d, 1) }
func (c *Cost) sub(d Cost) { c.addScaled(d, -1) }

func (c *Cost) addScaled(d Cost, factor float64) {
	for unit := range c {
		c[unit] += factor * d[unit]
	}
}
