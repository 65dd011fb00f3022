package config

import (
	"fmt"
	"slices"

	"github.com/weir/weir"
)

// Warnings returns what is valid in f but may not do what its author expects, sorted.
func (f File) Warnings() (warnings []string) {
	c, err := f.Resolve()
	if err != nil {
		return nil
	}
	priced := f.HasBudgets()
	for _, m := range c.Models {
		priced = priced || m.Price != nil
	}
	for name, m := range c.Models {
		if priced && m.Price == nil {
			warnings = append(warnings, fmt.Sprintf("model %q has no price: its cost is unknown, and a budget refuses it unless allow_unpriced is set", name))
		}
	}
	for name, route := range c.Routes {
		members := slices.Clone(route.Models)
		for model, m := range c.Models {
			if m.Fallback == name {
				members = append(members, model)
			}
		}
		for _, from := range members {
			for _, to := range route.Models {
				if gap := formatGap(c.Providers[c.Models[from].Provider].API, c.Providers[c.Models[to].Provider].API, to); gap != "" {
					warnings = append(warnings, fmt.Sprintf("route %q: %s", name, gap))
				}
			}
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// formatGap says which calls in one format a model that speaks another cannot serve.
func formatGap(call, speaks weir.API, model string) string {
	switch {
	case call == speaks:
		return ""
	case call != weir.OpenAI:
		return fmt.Sprintf("calls in the %s format cannot fall back to %q", call, model)
	case speaks == weir.Gemini:
		return fmt.Sprintf("of calls in the openai format, %q can serve only chat completions and embeddings", model)
	}
	return fmt.Sprintf("of calls in the openai format, %q can serve only chat completions", model)
}
