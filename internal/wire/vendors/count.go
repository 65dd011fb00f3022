package vendors

import (
	"regexp"

	"github.com/weir/weir/internal/wire/format"
)

// meter is what a provider counts against a token limit when a request arrives.
type meter uint8

const (
	inputPlusCap    meter = iota
	largerOfTheTwo        // the input or the cap
	inputPlusOutput       // the output as it is made, and never the cap
	inputOnly
)

// Count is what an attempt counts against a limit on all tokens, on input, and on output. Vendors
// count in their own ways, so Total need not be the sum of the other two.
type Count struct{ Total, Input, Output int }

// burndowns is how many times Bedrock counts each token of a model's output once the call has ended. The
// first row that matches applies.
var burndowns = [...]struct {
	model *regexp.Regexp
	rate  int
}{
	{regexp.MustCompile(`claude-[a-z]+-4-8\b`), 15},
	{regexp.MustCompile(`claude-(sonnet|opus)-5\b`), 10},
	{regexp.MustCompile(`claude-(3-7|[a-z]+-4)\b`), 5},
}

// ForModel returns the vendor as it counts the tokens of the model that it knows by this name.
func (v *Vendor) ForModel(name string) *Vendor {
	if !v.burnsDown {
		return v
	}
	for _, b := range &burndowns {
		if b.model.MatchString(name) {
			forModel := *v
			forModel.extraOutput = b.rate - 1
			return &forModel
		}
	}
	return v
}

// Reserve returns what to set aside before sending a request, and what will probably count in the end.
// The limit is the output cap times the choices, or 0; expected is a guess at the output.
func (v *Vendor) Reserve(input, limit, expected int) (reserved, likely Count) {
	most := expected
	if limit > 0 {
		most = limit
		expected = min(limit, expected)
	}
	reserved = v.count(input, most)
	likely = v.count(input, expected)
	likely.Total += v.extraOutput * expected
	reserved.Total = max(reserved.Total, likely.Total)
	switch v.meter {
	case largerOfTheTwo:
		reserved.Total = max(input, limit)
	case inputPlusOutput:
		reserved = likely
	}
	if v.noRefund {
		likely = reserved
	}
	return reserved, likely
}

// Charge returns what counts in the end, given the usage, reported or estimated. With the zero Usage
// nothing better is known than what was reserved.
func (v *Vendor) Charge(reserved Count, u format.Usage) Count {
	if u == (format.Usage{}) {
		return reserved
	}
	input := u.Input + u.CacheWrite
	if !v.freeCache {
		input += u.CacheRead
	}
	c := v.count(input, u.Output)
	c.Total += v.extraOutput * u.Output
	if v.noRefund {
		c.Total = max(c.Total, reserved.Total)
		c.Input = max(c.Input, reserved.Input)
		c.Output = max(c.Output, reserved.Output)
	}
	return c
}

// SurelyCounted returns the least that a request counts for on arrival, whatever the provider has cached. The
// limit is as for Reserve.
func (v *Vendor) SurelyCounted(input, limit int) int {
	switch {
	case v.freeCache:
		return 0
	case v.meter == inputPlusCap && v.noRefund:
		return input + limit
	}
	return input
}

// ChargeFailed returns what counts for an attempt that got an error status.
func (v *Vendor) ChargeFailed(reserved Count) Count {
	if v.failedCount {
		return reserved
	}
	return Count{}
}

func (v *Vendor) count(input, output int) Count {
	switch v.meter {
	case inputOnly:
		return Count{Total: input, Input: input}
	case largerOfTheTwo:
		// The real output is within any cap, so it never raises the total.
		return Count{Total: input, Input: input, Output: output}
	}
	return Count{Total: input + output, Input: input, Output: output}
}
