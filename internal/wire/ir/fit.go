package ir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
)

// These are what all formats accept. Chat has the shortest ids, Anthropic the fewest characters, and Gemini
// wants a name to begin with a letter.
var (
	fittingID   = regexp.MustCompile(`^[\w-]{1,40}$`)
	fittingName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)
	unfitting   = regexp.MustCompile(`[^\w-]`)
)

const (
	idPrefix = "call_"
	// idDigits and nameDigits are how much of a digest stands for an id, and sets a name apart.
	idDigits   = 24
	nameDigits = 8
	// keptOfName is how much of a name stays in front of its digest, so that the model still sees its meaning.
	keptOfName = 54
)

// Names gives the caller's name for each tool that the model knows by another.
type Names map[string]string

// Restore returns the caller's name for a tool that the model has called.
func (n Names) Restore(name string) string {
	if original, renamed := n[name]; renamed {
		return original
	}
	return name
}

// fit replaces the names and ids that some format would refuse. Each replacement depends only on what came
// before it, so a conversation's next request begins with the same bytes.
func (r *Request) fit() Names {
	names := Names{}
	rename := func(name *string) {
		if fittingName.MatchString(*name) {
			return
		}
		readable := unfitting.ReplaceAllString(*name, "_")
		fitted := "_" + readable[:min(len(readable), keptOfName)] + "_" + digest(*name, nameDigits)
		names[fitted] = *name
		*name = fitted
	}
	for i := range r.Tools {
		rename(&r.Tools[i].Name)
	}
	if r.Choice.Name != "" {
		rename(&r.Choice.Name)
	}

	used := map[string]bool{}
	for t, turn := range r.Turns {
		calls := 0
		for i := range turn.Parts {
			call := &turn.Parts[i]
			if call.Kind != Call {
				continue
			}
			rename(&call.Name)
			if used[call.ID] || !fittingID.MatchString(call.ID) {
				call.ID = idPrefix + digest(strconv.Itoa(len(used))+" "+call.ID, idDigits)
			}
			used[call.ID] = true

			result := &r.Turns[t+1].Parts[calls]
			result.ID = call.ID
			result.Name = call.Name
			calls++
		}
	}
	return names
}

func digest(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

// countedID matches the ids of servers that number the calls of each turn, so that they come again in the next.
var countedID = regexp.MustCompile(`^(call_?)?\d{1,3}$`)

// idForCaller returns the id of a call in a reply, or a new one if the caller could not take it to any format.
func idForCaller(id string) string {
	if fittingID.MatchString(id) && !countedID.MatchString(id) {
		return id
	}
	return idPrefix + rand.Text()
}
