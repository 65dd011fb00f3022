package format

import "cmp"

// Usage is the tokens of one attempt, in buckets that do not overlap, except as said. None is negative.
type Usage struct {
	Input        int // neither read from nor written to the prompt cache
	CacheRead    int
	CacheWrite   int
	CacheWrite1h int // the part of CacheWrite that is kept for an hour
	Output       int
	Reasoning    int  // the part of Output spent on thinking
	Reported     bool // The provider said so, and an explicit zero stays zero.
}

// Update takes the counts of a later report. Servers write zero for a count that they do not repeat,
// so a zero leaves the earlier count standing.
func (u *Usage) Update(later Usage) {
	if !later.Reported {
		return
	}
	prompt := cmp.Or(later.Prompt(), u.Prompt())
	// The later report's own counts of the cache come first, and the earlier ones get what room is left.
	u.CacheRead = cmp.Or(later.CacheRead, min(u.CacheRead, prompt-later.CacheWrite))
	u.CacheWrite = cmp.Or(later.CacheWrite, min(u.CacheWrite, prompt-u.CacheRead))
	u.CacheWrite1h = min(cmp.Or(later.CacheWrite1h, u.CacheWrite1h), u.CacheWrite)
	u.Input = prompt - u.CacheRead - u.CacheWrite
	u.Output = cmp.Or(later.Output, u.Output)
	u.Reasoning = min(cmp.Or(later.Reasoning, u.Reasoning), u.Output)
	u.Reported = true
}

// Prompt returns all of the input, cached or not.
func (u *Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }
