package schedule

import (
	"fmt"
	"slices"
)

// A standard is what Weir must do for a scene's callers, at every seed.
type standard struct {
	name  string // as the table and docs/scheduling.md have it
	rules []rule
}

// A rule is one part of a standard. It may compare Weir's figures with the SDK's.
type rule struct {
	text  string
	holds func(sdk, weir figures) bool
}

// broken returns the text of each rule that does not hold.
func (s standard) broken(sdk, weir figures) []string {
	var texts []string
	for _, r := range slices.Concat(s.rules, []rule{answersAsMany}) {
		if !r.holds(sdk, weir) {
			texts = append(texts, r.text)
		}
	}
	return texts
}

var (
	// noHarm is for traffic that the provider can serve as it comes.
	noHarm = standard{"no harm", []rule{answers(100), p95WithinOfSDK(0.5), inVainAtMost(1)}}
	// servesAll is for callers who can wait until there is room.
	servesAll = standard{"serves all", []rule{answers(99.5), inVainAtMost(3)}}
	// sheds is for more traffic than can be served before its callers leave.
	sheds = standard{"sheds", []rule{medianWithinOfSDK(5), inVainAtMost(3)}}
	// keepsPace is for the server whose limit is on calls in flight.
	keepsPace = standard{"keeps pace", []rule{paceAtLeast(0.9 * slots / slotTime.Seconds()), inVainAtMost(3)}}
	// recovers is for a provider that fails some calls, of which a few are billed.
	recovers = standard{"recovers", []rule{answers(99), p95AtMost(5), inVainAtMost(10)}}
	// moves is for a primary that gives no error however slow it is, with a healthy backup.
	moves = standard{"moves", []rule{answers(99), p95AtMost(20), inVainAtMost(10)}}
)

// answersAsMany is a part of every standard.
var answersAsMany = rule{
	text:  "answers no more than 2 points under the SDK",
	holds: func(sdk, weir figures) bool { return weir.answered >= sdk.answered-2 },
}

func answers(percent float64) rule {
	return rule{
		text:  fmt.Sprintf("answers at least %v%%", percent),
		holds: func(_, weir figures) bool { return weir.answered >= percent },
	}
}

func inVainAtMost(percent float64) rule {
	return rule{
		text:  fmt.Sprintf("at most %v%% billed in vain", percent),
		holds: func(_, weir figures) bool { return weir.inVain <= percent },
	}
}

func p95AtMost(seconds float64) rule {
	return rule{
		text:  fmt.Sprintf("a p95 delay of at most %v s", seconds),
		holds: func(_, weir figures) bool { return weir.p95 <= seconds },
	}
}

func p95WithinOfSDK(seconds float64) rule {
	return rule{
		text:  fmt.Sprintf("a p95 delay within %v s of the SDK's", seconds),
		holds: func(sdk, weir figures) bool { return weir.p95 <= sdk.p95+seconds },
	}
}

func medianWithinOfSDK(seconds float64) rule {
	return rule{
		text:  fmt.Sprintf("a median delay within %v s of the SDK's", seconds),
		holds: func(sdk, weir figures) bool { return weir.median <= sdk.median+seconds },
	}
}

func paceAtLeast(perSecond float64) rule {
	return rule{
		text:  fmt.Sprintf("at least %.1f answers a second", perSecond),
		holds: func(_, weir figures) bool { return weir.pace >= perSecond },
	}
}
