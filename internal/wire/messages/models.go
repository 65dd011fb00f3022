package messages

import "regexp"

// abilities is what sets a model apart. The zero value suits one that is not known: it thinks as the newest do.
type abilities struct {
	noThinking  bool
	budgetOnly  bool // It thinks within a budget, and knows no efforts.
	noXHigh     bool
	systemTurns bool // It takes messages of the system's among the others.
}

// knownModels is searched in order. The names may have a cloud's prefix or suffix.
var knownModels = []struct {
	name *regexp.Regexp
	abilities
}{
	{regexp.MustCompile(`claude-3[-.]7|claude-(opus|sonnet|haiku)-4([-.][015]\b|[-@]\d{8}|$)`), abilities{budgetOnly: true}},
	{regexp.MustCompile(`claude-3`), abilities{noThinking: true}},
	{regexp.MustCompile(`claude-(opus|sonnet)-4[-.]6`), abilities{noXHigh: true}},
	{regexp.MustCompile(`claude-(opus-(4[-.]8|[5-9])|fable)`), abilities{systemTurns: true}},
}

func abilitiesOf(model string) abilities {
	for _, known := range knownModels {
		if known.name.MatchString(model) {
			return known.abilities
		}
	}
	return abilities{}
}
