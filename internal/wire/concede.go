package wire

import (
	"net/http"
	"regexp"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/responses"
)

// Concessions is a set of things that a plan gives up because a model has refused them. No list of what each
// model takes would stay true, so Weir asks, and gives way when it is refused.
type Concessions uint8

// The concessions.
const (
	Unsealed    Concessions = 1 << iota // Reasoning that another server signed or encrypted is left out.
	ViaChat                             // The server has no /responses, and is asked through chat.
	NoSampling                          // A translation leaves out temperature and its kin.
	NoReasoning                         // A translation leaves out how hard to think.
)

// Has reports whether c holds all of other.
func (c Concessions) Has(other Concessions) bool { return c&other == other }

// maxBlame is how much of an error is searched for what it blames.
const maxBlame = 4 << 10

var (
	blamesSeal      = regexp.MustCompile(`(?i)signature|(encrypted|extra|reasoning).content|different conversation|item with id|.reasoning. item`)
	blamesSampling  = regexp.MustCompile(`(?i)temperature|top_?[pk]\b|seed|penalty`)
	blamesReasoning = regexp.MustCompile(`(?i)reasoning|thinking|effort`)
)

// blames reports whether f is a provider's refusal of the request in words that match a pattern.
func (f *Failure) blames(pattern *regexp.Regexp) bool {
	return f.Verdict == fault.CallerFault && f.FromProvider() && pattern.Match(f.Body[:min(len(f.Body), maxBlame)])
}

func hintsBlamedBy(f *Failure) (c Concessions) {
	if f.blames(blamesSampling) {
		c |= NoSampling
	}
	if f.blames(blamesReasoning) {
		c |= NoReasoning
	}
	return c
}

// mayBeNoSuchPath reports whether f is what a server says of a path that it does not have.
func (f *Failure) mayBeNoSuchPath() bool {
	switch f.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return f.Verdict == fault.CallerFault && f.Refused == 0
	}
	return false
}

// lacksResponses reports whether f may mean that the server has no /responses, so that chat is worth a try.
func lacksResponses(e *format.Endpoint, t *Target, f *Failure) bool {
	mayChoose := t.API != "" && t.Endpoint == ""
	return e.Operation == responses.Operation && mayChoose && f.mayBeNoSuchPath()
}

// threadNotFound is the code on which Anthropic's SDKs send a conversation again in full.
const threadNotFound = "thread_not_found"

// MakesCallerResend reports whether f is an error that the caller's SDK mends by itself, so that the sooner
// it hears of it the better.
func (f *Failure) MakesCallerResend() bool { return f.Code == threadNotFound || f.resend }
