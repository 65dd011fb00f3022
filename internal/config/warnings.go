package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/wire"
)

// Warnings returns what is valid in f but may not do what its author expects, sorted.
func (f File) Warnings() []string {
	c, err := f.Resolve()
	if err != nil {
		return nil
	}
	warnings := slices.Concat(f.PriceWarnings(), formatWarnings(c), routeWarnings(c), f.keyWarnings())
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// KeyFileWarnings names each api_key_file that holds no key just now, for settings that are in force.
func (f File) KeyFileWarnings() (warnings []string) {
	for _, problem := range f.validateKeyFiles() {
		warnings = append(warnings, fmt.Sprintf("%s: %s; the last good key stays in use", strings.Join(problem.Path, "."), problem.Problem))
	}
	slices.Sort(warnings)
	return warnings
}

// formatWarnings names the models of each route that cannot serve some of the route's calls. A call is
// expected in the format of any model through which it can enter the route.
func formatWarnings(c weir.Config) []string {
	apiOf := func(model string) weir.API { return c.Providers[c.Models[model].Provider].API }
	var warnings []string
	for name := range c.Routes {
		for _, from := range entryModels(c, name) {
			for _, to := range c.ModelsFor(name) {
				if gap := formatGap(apiOf(from), apiOf(to), to); gap != "" {
					warnings = append(warnings, fmt.Sprintf("route %q: %s", name, gap))
				}
			}
		}
	}
	return warnings
}

// routeWarnings names the routes that have no model left, and the weights that no route heeds.
func routeWarnings(c weir.Config) []string {
	var warnings, balanced []string
	for name, route := range c.Routes {
		models := c.ModelsFor(name)
		if len(models) == 0 {
			warnings = append(warnings, fmt.Sprintf("route %q: all of its models are disabled, so its calls fail", name))
		}
		if route.Order == weir.OrderBalanced {
			balanced = append(balanced, models...)
		}
	}
	for name, m := range c.Models {
		if m.Weight != nil && !m.Disabled && !slices.Contains(balanced, name) {
			warnings = append(warnings, fmt.Sprintf("model %q has a weight, which has no effect outside a route with order: balanced", name))
		}
	}
	return warnings
}

// entryModels returns a route's own models, and those that fall back to it.
func entryModels(c weir.Config, route string) []string {
	models := c.ModelsFor(route)
	for name, m := range c.Models {
		if m.Fallback == route {
			models = append(models, name)
		}
	}
	return models
}

// formatGap says which calls in one format a model that speaks another cannot serve. It returns "" if
// the model can serve them all.
func formatGap(call, speaks weir.API, model string) string {
	refused := wire.Unserved(string(call), string(speaks))
	if len(refused) == 0 {
		return ""
	}
	return fmt.Sprintf("%s calls in the %s format cannot fall back to %q", strings.Join(refused, " and "), call, model)
}
