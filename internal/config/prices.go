package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/prices/quote"
	wireformat "github.com/weir/weir/internal/wire/format"
)

// validatePriceFile checks that the price list can be read.
func (f File) validatePriceFile() (found findings) {
	if f.Prices.File == "" {
		return nil
	}
	if _, err := prices.Load(f.Prices.File); err != nil {
		found.add(err.Error(), "prices", "file")
	}
	return found
}

// PriceWarnings names the models that have no price, if a budget, a price list or another model's price
// shows that the author cares about cost. It has nothing to say while the list cannot be read.
func (f File) PriceWarnings() (warnings []string) {
	c, err := f.Resolve()
	if err != nil {
		return nil
	}
	book, err := quote.Open(c)
	if err != nil {
		return nil
	}
	caresForCost := f.HasBudgets() || c.Prices.File != ""
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		if book.Priced(name) {
			caresForCost = true
			continue
		}
		warnings = append(warnings, fmt.Sprintf("model %q has no price: its cost is unknown, "+
			"and a budget refuses it unless allow_unpriced is set", name))
	}
	if !caresForCost {
		return nil
	}
	return warnings
}

// showPrices says in YAML comments what each model of a resolved configuration gets from the price list.
func showPrices(c weir.Config) (string, error) {
	if c.Prices.File == "" {
		return "", nil
	}
	book, err := quote.Open(c)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString("\n# From the price list, in dollars per million tokens:\n")
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		fmt.Fprintf(&text, "#   %q: %s\n", name, describePrice(book, name, c.Models[name].Price != nil))
		if entry := book.Entry(name, ""); entry != nil && entry.MaxInput > 0 {
			fmt.Fprintf(&text, "#       takes %d tokens of input\n", entry.MaxInput)
		}
	}
	return text.String(), nil
}

func describePrice(book *quote.Book, name string, hasOwn bool) string {
	entry := book.Entry(name, "")
	switch {
	case hasOwn:
		return "its own price"
	case book.NameVaries(name) && book.Priced(name):
		return "the entry of each name that is called, and unpriced where there is none"
	case entry == nil:
		return "unpriced, because the list has no entry for it"
	case !entry.Priced():
		return fmt.Sprintf("unpriced; its entry is %q, but %s", entry.Key, entry.Flaw)
	}

	lines := []string{fmt.Sprintf("entry %q: %s", entry.Key, describeRates(entry.Rates(0, wireformat.Standard)))}
	for _, length := range entry.Lengths() {
		lines = append(lines, fmt.Sprintf("above %d tokens: %s", length, describeRates(entry.Rates(length+1, wireformat.Standard))))
	}
	if entry.HasTier(wireformat.Priority) {
		lines = append(lines, "priority: "+describeRates(entry.Rates(0, wireformat.Priority)))
	}
	if entry.HasTier(wireformat.Flex) {
		lines = append(lines, "flex: "+describeRates(entry.Rates(0, wireformat.Flex)))
	}
	return strings.Join(lines, "\n#       ")
}

// describeRates writes them as a model's price is written, without those that have their defaults.
func describeRates(r prices.Rates) string {
	var parts []string
	add := func(key string, kind prices.Kind) {
		parts = append(parts, key+": "+strconv.FormatFloat(quote.PerMillion(r[kind]), 'f', -1, 64))
	}
	add("input", prices.Input)
	add("output", prices.Output)
	if r[prices.CacheRead] != r[prices.Input] {
		add("cache_read", prices.CacheRead)
	}
	if r[prices.CacheWrite] != r[prices.Input] {
		add("cache_write", prices.CacheWrite)
	}
	if r[prices.CacheWrite1h] != r[prices.CacheWrite] {
		add("cache_write_1h", prices.CacheWrite1h)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
