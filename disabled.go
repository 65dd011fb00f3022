package weir

import (
	"fmt"
	"net/http"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
)

// A disabled model keeps its lanes, and so all that they have learned, but is in no route of its catalog.
// This file is about the calls that began before the reload, and still have it as a candidate.

// giveWithdrawal gives m the channel that a reload closes to disable it. It is that of old, which may be
// nil, for as long as the model stays enabled, so that it reaches the calls of every earlier catalog.
func (m *model) giveWithdrawal(old *model) {
	if old != nil && !old.Disabled {
		m.withdrawn = old.withdrawn
	} else {
		m.withdrawn = make(chan struct{})
	}
}

// withdrawDisabled tells the calls under way of the models that cat has disabled. No other catalog may
// follow cat until it returns.
func (cat *catalog) withdrawDisabled() {
	for _, m := range cat.models {
		if m.Disabled {
			close(m.withdrawn)
		}
	}
}

// isWithdrawn reports whether m has been disabled, by its own catalog or a later one.
func (m *model) isWithdrawn() bool {
	select {
	case <-m.withdrawn:
		return true
	default:
		return false
	}
}

// ruleOutWithdrawn gives up on the candidates that have been disabled since the call began.
func (c *call) ruleOutWithdrawn() {
	for k := range c.routing.all() {
		if mayBeTried := k.inPlay() || k.state == setAside; mayBeTried && k.model().isWithdrawn() {
			c.ruleOut(k, disabled(fmt.Sprintf("%q has been disabled", k.lane.key.model)))
		}
	}
}

// allDisabled is the failure of a request for a name whose route has no model left.
func allDisabled(name string) *failure {
	return disabled(fmt.Sprintf("every model that could serve %q is disabled in the configuration", name))
}

func disabled(message string) *failure {
	return newFailure(fault.Transient, fault.OfModel, http.StatusServiceUnavailable, errcode.Disabled, message)
}
