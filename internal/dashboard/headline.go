package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
)

// Headline is how callers are faring at present, and then what is wrong with the models.
type Headline struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	// Calls are those that it is judged by, with the calls that are Overdue.
	Calls    Calls `json:"calls"`
	InFlight int   `json:"in_flight"`
	Overdue  int   `json:"overdue"`
}

// The shares of calls at which the headline is bad. Each counts the calls of those before it too. The more
// that an outcome can be the caller's own doing, the more of it is borne.
const (
	badShareLetDown = 0.05 // failed, refused or overdue
	badShareLeft    = 0.25 // given up while waiting
	badShareOthers  = 0.5  // invalid, or stopped
	// Failures and refusals always make it a warning. The rest do from this share.
	warnShare = 0.05
)

const (
	mostReasonsTold = 2
	mostModelsTold  = 2
)

// headline judges the present. inFlight counts all the calls that the gateway is serving.
func (v *view) headline(s *weir.Snapshot, models []Model, inFlight int) Headline {
	var h Headline
	for _, m := range s.Models {
		h.Overdue += m.Overdue
	}
	h.InFlight = max(inFlight, h.Overdue)
	span := v.present(func(span Span) (all, unanswered int) {
		calls := sumCalls(v.calls, span)
		return calls.Ended + h.Overdue, calls.Ended - calls.Answered + h.Overdue
	})
	h.Calls = sumCalls(v.calls, span)
	h.Level = h.levelOfCalls()

	sentences := h.tellOfCalls(v.anyCall)
	news, inTrouble := tellOfModels(models)
	sentences = append(sentences, news...)
	if held := heldClients(s); len(held) > 0 {
		sentences = append(sentences, "Calls are waiting for their client's own limits ("+someOf(held)+").")
		inTrouble = true
	}
	// Only what callers get makes the headline bad. A model that is down while they are answered is a warning.
	if inTrouble && h.Level != Bad {
		h.Level = Warn
	}
	h.Text = strings.Join(sentences, " ")
	return h
}

func (h *Headline) levelOfCalls() Level {
	c := &h.Calls
	all := c.Ended + h.Overdue
	letDown := c.Failed + c.Refused + h.Overdue
	unanswered := all - c.Answered
	reaches := func(calls int, share float64) bool { return float64(calls) >= share*float64(all) }
	isOutage := func(calls int, share float64) bool { return calls >= fewestForTrouble && reaches(calls, share) }

	switch {
	case all == 0:
		return Neutral
	case isOutage(letDown, badShareLetDown), isOutage(letDown+c.Left, badShareLeft), isOutage(unanswered, badShareOthers):
		return Bad
	case c.Failed > 0 && c.Answered == 0:
		return Bad
	case c.Failed+c.Refused > 0, reaches(unanswered, warnShare):
		return Warn
	}
	return Good
}

// tellOfCalls words what callers have got. anyCall says that one has ended since the start.
func (h *Headline) tellOfCalls(anyCall bool) (sentences []string) {
	c := &h.Calls
	if h.Overdue > 0 {
		sentences = append(sentences, "Nothing has come for far too long for "+plural(h.Overdue, "call")+" in flight.")
	}
	var ended string
	switch {
	case c.Answered < c.Ended:
		ended = fmt.Sprintf("%s of %s went unanswered in %s: %s.",
			number(c.Ended-c.Answered), plural(c.Ended, "call"), c.Span.Text, reasons(c.Unanswered))
	case c.Ended > 0 && h.Overdue > 0:
		ended = fmt.Sprintf("In %s, %s ended with an answer.", c.Span.Text, plural(c.Ended, "other"))
	case c.Ended > 0:
		ended = "Every call was answered in " + c.Span.Text + "."
	case h.InFlight > 0:
		ended = fmt.Sprintf("No call has ended in %s, with %s in flight.", c.Span.Text, number(h.InFlight))
	case anyCall:
		ended = "No calls in " + c.Span.Text + "."
	default:
		ended = "No calls yet."
	}
	return append(sentences, ended)
}

func reasons(kinds []Unanswered) string {
	var parts []string
	var untold int
	for i, kind := range kinds {
		if i < mostReasonsTold {
			parts = append(parts, kind.Text)
		} else {
			untold += kind.Calls
		}
	}
	if untold > 0 {
		parts = append(parts, number(untold)+" for other reasons")
	}
	return strings.Join(parts, "; ")
}

// tellOfModels words the worst news of the models, and reports whether any is in trouble.
func tellOfModels(models []Model) (sentences []string, inTrouble bool) {
	told := slices.DeleteFunc(slices.Clone(models), func(m Model) bool { return m.news == "" })
	slices.SortStableFunc(told, worstFirst)
	for _, m := range told[:min(len(told), mostModelsTold)] {
		sentences = append(sentences, m.Model+" "+m.news+".")
	}
	if more := len(told) - mostModelsTold; more > 0 {
		sentences = append(sentences, "See below for "+plural(more, "more model")+".")
	}
	return sentences, len(told) > 0 && told[0].Level.severity() > 0
}

func worstFirst(a, b Model) int { return b.Level.severity() - a.Level.severity() }

func heldClients(s *weir.Snapshot) (names []string) {
	for _, c := range s.Clients {
		if c.Waiting > 0 {
			names = append(names, c.Client)
		}
	}
	return names
}
