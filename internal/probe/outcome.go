package probe

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/ping"
	"github.com/weir/weir/internal/wire/fault"
)

// Providers give these refusals no code of their own, so they are known by their words.
var (
	blamesCap       = regexp.MustCompile(`(?i)max_?(completion_?|output_?)?tokens|output limit`)
	blamesOperation = regexp.MustCompile(`(?i)not a chat model|(not|only) supported (in|with) (the )?(v1/|responses)` + // OpenAI
		`|not allowed to (sample|generate)` + // OpenAI, of an embedding model
		`|operation does not work with|requested operation is unsupported` + // Azure
		`|does not support (chat|generate|responses|embeddings)`) // vLLM, Ollama
)

// outcome is how one call has ended.
type outcome struct {
	question ping.Question
	end      weir.Event

	// These describe the error that the caller got, if any.
	message string
	refused fault.Subject
}

func (o *outcome) readError(resp *http.Response, body []byte) {
	problem := fault.ReadProblem(body)
	_, o.message = problem.Summary()
	// An error of Weir's own has a code for its reason, and a provider's has only its verdict.
	if fromProvider := o.end.Reason == string(o.end.Verdict); fromProvider {
		o.refused = fault.Judge(resp.StatusCode, resp.Header, body, o.end.Time, nil).Refused
	}
}

func (o *outcome) answered() bool { return o.end.Verdict == weir.OK }

// refusesKey reports whether the provider wants another key than it got, if it got any.
func (o *outcome) refusesKey() bool {
	configuredKeyRefused := o.end.Reason == errcode.Credentials && o.end.Verdict == weir.Exhausted
	return configuredKeyRefused || o.refused == fault.RefusedKey
}

func (o *outcome) refusesRequest() bool { return o.end.Verdict == weir.CallerFault && o.refused == 0 }

func (o *outcome) refusesCap() bool { return o.refusesRequest() && blamesCap.MatchString(o.message) }

// refusesOperation reports whether the model, or its server, may be for another kind of call.
func (o *outcome) refusesOperation() bool {
	return o.lacksPath() || o.refusesRequest() && blamesOperation.MatchString(o.message)
}

func (o *outcome) lacksPath() bool {
	switch o.end.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return o.refusesRequest()
	}
	return false
}

// failedWith reports whether the provider gave no reply that could be used, and the engine's account of
// that has one of the phrases. The engine keeps a network's error only as text.
func (o *outcome) failedWith(phrases ...string) bool {
	inCause := func(phrase string) bool { return strings.Contains(o.end.Cause, phrase) }
	return o.end.Reason == errcode.UpstreamFailed && slices.ContainsFunc(phrases, inCause)
}

// evidence returns what is known of a failure: the engine's account, and the provider's words if it gave any.
func (o *outcome) evidence() string {
	switch {
	case o.message == "" && o.end.Verdict == weir.Abandoned:
		return "no answer within --probe-timeout"
	case o.message == "", strings.HasSuffix(o.message, o.end.Cause):
		return o.end.Cause
	}
	return o.end.Cause + ": " + o.message
}
