// Package prices reads a list of models' prices and context lengths in LiteLLM's format, finds a model in
// it, and works out the prices that an attempt meets.
//
// The list is a JSON object with an entry for each model at each provider. An entry's key is the provider's
// name for the model, mostly behind a prefix that stands for the provider, as in "azure/gpt-4.1".
package prices

import (
	"slices"
	"strings"
)

// List is the entries of one version of a file. It does not change. A nil List has none.
type List struct {
	entries map[string]*Entry
}

// Find returns the entry of the model that a provider knows by a name, or nil. It may have no price.
func (l *List) Find(p Provider, name string) *Entry {
	if l == nil {
		return nil
	}
	s := sellerOf(p)
	for _, key := range s.keys(name) {
		if e := l.entries[key]; e != nil && s.mayUse(e) {
			return s.believe(e)
		}
	}
	return nil
}

// PricesAny reports whether a provider has a priced model whose name begins so.
func (l *List) PricesAny(p Provider, beginning string) bool {
	if l == nil {
		return false
	}
	s := sellerOf(p)
	keys := s.keys(beginning)
	for _, e := range l.entries {
		begins := func(key string) bool { return strings.HasPrefix(e.Key, key) }
		if s.mayUse(e) && slices.ContainsFunc(keys, begins) && s.believe(e).Priced() {
			return true
		}
	}
	return false
}
