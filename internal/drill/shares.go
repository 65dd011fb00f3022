package drill

import (
	"slices"

	"github.com/weir/weir"
)

// sharesOf returns the percentage of a route's calls that each model gets while all are healthy and have
// room. It returns nil unless weights decide that.
func sharesOf(c *weir.Config, route string) map[string]float64 {
	shares := map[string]float64{}
	weighted := false
	for _, name := range firstChoices(c, route) {
		shares[name] = 1
		if weight := c.Models[name].Weight; weight != nil {
			shares[name] = *weight
			weighted = true
		}
	}
	if !weighted || len(shares) == 1 {
		return nil
	}
	total := 0.0
	for _, weight := range shares {
		total += weight
	}
	for name, weight := range shares {
		shares[name] = 100 * weight / total
	}
	return shares
}

// firstChoices returns the models that a call to a route may try first. One may occur twice.
func firstChoices(c *weir.Config, route string) (choices []string) {
	settings := c.Routes[route]
	reached := c.ModelsFor(route)
	for _, item := range settings.Models {
		var own []string
		if m, isModel := c.Models[item]; !isModel {
			own = firstChoices(c, item)
		} else if !m.Disabled {
			own = []string{item}
		}
		if settings.Order == weir.OrderBalanced {
			choices = append(choices, own...)
		} else if leads := len(own) > 0 && own[0] == reached[0]; leads {
			return own
		}
	}
	return choices
}

// largestFirst moves the model that has the largest share to the front. Of equals, the earliest is taken.
func largestFirst(chain []string, shares map[string]float64) []string {
	largest := 0
	for i, name := range chain {
		if shares[name] > shares[chain[largest]] {
			largest = i
		}
	}
	return slices.Concat(chain[largest:largest+1], chain[:largest], chain[largest+1:])
}
