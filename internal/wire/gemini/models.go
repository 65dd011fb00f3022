package gemini

import "strings"

// model is what Weir infers from a model's name. The zero model is one of the newest.
type model struct {
	// beforeThree says that it thinks by a budget and not by a level, gives its calls no ids, takes no media
	// within a tool's result, and cannot have both tools and an answer in JSON.
	beforeThree bool
	// alwaysThinks says that it refuses a budget of zero, and the lowest level.
	alwaysThinks bool
}

func modelNamed(name string) model {
	return model{
		beforeThree:  strings.Contains(name, "gemini-1") || strings.Contains(name, "gemini-2"),
		alwaysThinks: strings.Contains(name, "-pro"),
	}
}
