package fault

import "net/http"

// unsupportedWords are those in which a server says that it does not know, or does not offer, some part of a
// request. A part that it knows and finds wrong or missing draws other words.
var unsupportedWords = re(`(not|n['’]t) (yet |currently )?support|unsupported` + // a feature
	`|does not match any of the expected tags` + // a type of tool, block or source
	`|extra inputs are not permitted|extraneous key|(unknown|unrecognized) (name|field|parameter|request argument)` + // a field
	`|invalid beta flag|anthropic-beta`) // a beta

// Unsupported reports whether f refuses a request for something that the server does not know or does not
// offer, as opposed to something malformed. It reads f's Body. The words count anywhere in the message,
// since a wrong yes costs only a call to the next model.
func (f *Fault) Unsupported() bool {
	if f.Verdict != CallerFault || f.Status != http.StatusBadRequest {
		return false
	}
	p := ReadProblem(f.Body)
	return unsupportedWords.MatchString(p.opening())
}
