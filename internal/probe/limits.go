package probe

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weir/weir"
)

const day = 24 * time.Hour

// addLimits notes those of the limits in force that the provider has stated, and the configured ones that
// are above them.
func (r *Result) addLimits(inForce []weir.LimitStatus, configured weir.Limits) {
	var stated []weir.LimitStatus
	for _, limit := range inForce {
		if limit.Source == "stated" {
			stated = append(stated, limit)
			r.Limits = append(r.Limits, describe(limit))
		}
	}

	// Where input and output are limited apart, no minute can hold more than their sum.
	inputAndOutput := lowest(stated, "input_tokens", time.Minute) + lowest(stated, "output_tokens", time.Minute)
	r.compare("rpm", configured.RPM, lowest(stated, "requests", time.Minute))
	r.compare("rpd", configured.RPD, lowest(stated, "requests", day))
	r.compare("tpm", configured.TPM, min(lowest(stated, "tokens", time.Minute), inputAndOutput))
}

// lowest returns the lowest limit on a unit over a period, which is infinite if there is none.
func lowest(limits []weir.LimitStatus, unit string, period time.Duration) float64 {
	least := math.Inf(1)
	for _, limit := range limits {
		if limit.Unit == unit && limit.Period == period {
			least = min(least, limit.Limit)
		}
	}
	return least
}

func (r *Result) compare(key string, configured *int, stated float64) {
	if configured != nil && float64(*configured) > stated {
		r.Notes = append(r.Notes, fmt.Sprintf(
			"limits.%s is %d, above the %.0f that the provider states. Weir keeps to the lower.", key, *configured, stated))
	}
}

func describe(limit weir.LimitStatus) string {
	period := fmt.Sprintf("%.0f min", limit.Period.Minutes())
	switch limit.Period {
	case time.Minute:
		period = "min"
	case day:
		period = "day"
	}
	return fmt.Sprintf("%.0f %s/%s", limit.Limit, strings.ReplaceAll(limit.Unit, "_", " "), period)
}
