package fault

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// This file recognises three kinds of error from any host, by the codes and words that servers commonly
// use for them: no credit, no such model, and too long. They are tried after the quirks.
//
// The first two park a model for every caller, and errors quote what callers send. So their words count
// only where the server must be speaking for itself: at the start of the message or, under a status that
// a bad request does not get, before its first quotation. A wrong "too long" costs only a call to the
// next model, so its words count anywhere.

// findKind returns the meaning of an error that is of a known kind, or nil.
func findKind(status int, p *Problem) *quirk {
	switch {
	case p.saysNoCredit(status):
		return &quirk{verdict: Exhausted}
	case p.saysNoSuchModel(status):
		return &quirk{verdict: Exhausted, refused: RefusedModel}
	case p.saysTooLong(status):
		return &quirk{verdict: TooLarge}
	}
	return nil
}

// "Quota" and "billing" are not among the words for no credit: Gemini's per-minute 429 uses both.
const (
	money    = `(account |credit |wallet |prepaid )?(balance|credits?|funds)`
	noCredit = `((insufficient|not enough|out of|no (more|remaining)) ` + money +
		`|` + money + ` (is |are |has been |have been )?(too low|insufficient|not enough|exhausted|depleted|used up)` +
		`|(used (up )?all|depleted|exhausted) (of )?(your |its )?(available |monthly |included )*credits` +
		`|(does not|doesn't|do not|don't) have (any|enough) (credits|funds)` +
		`|in arrears|余额不足)`
	accountHolder = `(sorry, )?(you have |you are |you've |you |(your|the|this) ((account|team|organization) (has |is )?)?)?`
)

var (
	noCreditCode = re(`^((insufficient|notenough|outof|no)(account|user)?(balance|credits?|funds)(error)?` +
		`|(balance|credits?)(exhausted|depleted|insufficient|notenough)` +
		`|billing(hardlimitreached|notactive)|paymentrequired|arrearage|exceededcurrentquotaerror)$`)
	noCreditWords   = re(noCredit)
	noCreditOpening = re(`^` + accountHolder + noCredit + `([.,:;!，。]|$| (to|or|for|in|on) )`)
	// shortPeriod shows that the credits are the units of a rate limit.
	shortPeriod = re(`(per|this|a) (second|minute)`)
)

func (p *Problem) saysNoCredit(status int) bool {
	if p.namedLike(noCreditCode) {
		return true
	}
	if shortPeriod.MatchString(p.opening()) {
		return false
	}
	switch status {
	case http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooManyRequests:
		return noCreditWords.MatchString(p.beforeQuotation())
	}
	return noCreditOpening.MatchString(p.opening()) && !p.blamesField()
}

const (
	// modelName is in quotation marks, or has a character that no plain word has.
	modelName = "([`'\"][^`'\"]+[`'\"]|\\S*[\\d/-]\\S*)"
	theModel  = `(the |this )?(requested |specified |selected )?model( version)?:?( ` + modelName + `)?`
	withdrawn = `((is|was|has been) (now )?(deprecated|retired|withdrawn|decommissioned|discontinued|removed|shut down|sunset)` +
		`|(is )?no longer (available|supported|served|exists)|has reached (its|the) end[ -]of[ -](its )?life)`
	missing = `((does )?not exist|doesn't exist|(is |was )?not found|(could not|cannot) be found)`
	// outright ends a statement that is not narrowed to one use, as "is deprecated for tool calls" is.
	outright = `([.,:;!]|$| (and|or|on|at|since|as of|in favou?r of)\b)`
)

var (
	noSuchModelCode = re(`^(model(not(found|available|exist)|decommissioned|deprecated|retired)` +
		`|(invalid|unknown|nosuch|deprecated)model|deploymentnotfound)(error|exception)?$`)
	noSuchModelOpening = re(`^(` + theModel + ` (` + missing + `|` + withdrawn + `)` + outright +
		`|(invalid|unknown|no such) model( id| name)?(\.|$|:| ` + modelName + `)` +
		`|\S+ is not a valid model( id)?\.?$)`)
	// withdrawnName lacks the word "model", so in a 400 it may be about a tool's version or a beta header.
	withdrawnName = re(`^` + modelName + ` ` + withdrawn + outright)
)

func (p *Problem) saysNoSuchModel(status int) bool {
	if p.blamesField() {
		return false // A tool can name a model of its own.
	}
	if p.namedLike(noSuchModelCode) {
		return true
	}
	switch status {
	case http.StatusNotFound, http.StatusGone:
		return noSuchModelOpening.MatchString(p.opening()) || withdrawnName.MatchString(p.opening())
	case http.StatusBadRequest, http.StatusBadGateway: // An error inside a 200 that states no status is a 502.
		return noSuchModelOpening.MatchString(p.opening())
	}
	return false
}

var (
	tooLongCode = re(`^(context(length|window|size)exceeded|exceedcontextsize|toomany(prompt|input)tokens` +
		`|(model)?max(prompt|input)tokensexceeded|(prompt|input|context)toolong)(error)?$`)
	tooLongWords = re(`max(imum)? (context|prompt) length` +
		`|(exceed(s|ed)?|(longer|larger|greater) than) [^.]{0,40}(context (length|window|size|limit)|model length|model token limit)` +
		`|context (length|window|size|limit) (is |was |has been )?exceeded` +
		`|\b(prompt|input|conversation|messages) (is |are )?too long` +
		`|\b(prompt|input) (token count|tokens|length)[^.]{0,40} exceed` +
		`|too many (input|prompt) tokens|range of input length should be` +
		`|reduce the length of the messages`)
	aboutCap   = re(`max_?(completion_?|output_?|new_?)?tokens`)
	aboutInput = re(`input|prompt|messages`)

	// tooLongStatuses has 500 for Gemini, and 502 for an error that a gateway wraps or a 200 holds.
	tooLongStatuses = []int{400, 413, 422, 500, 502}
)

func (p *Problem) saysTooLong(status int) bool {
	if p.namedLike(tooLongCode) {
		return true
	}
	text := p.opening() + "\n" + p.relayed()
	capAlone := aboutCap.MatchString(text) && !aboutInput.MatchString(text)
	return slices.Contains(tooLongStatuses, status) && tooLongWords.MatchString(text) && !capAlone
}

var (
	separators = strings.NewReplacer("_", "", "-", "", ".", "")
	quotation  = regexp.MustCompile("[\"`“‘{\\[]|(^|\\W)'")
	fieldPath  = regexp.MustCompile(`^[\w.\[\]]+$`)
	// badValue follows a caller's text in the messages that begin with it, unquoted.
	badValue = re(`is not (one of|of type|(a )?valid (role|value|option|type|name))|is an? (invalid|unknown)`)
)

// namedLike reports whether one of the error's names matches a pattern, once its separators are removed.
func (p *Problem) namedLike(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(p.names, func(name string) bool {
		return pattern.MatchString(separators.Replace(name))
	})
}

// beforeQuotation returns the message up to the first mark that may open a quotation.
func (p *Problem) beforeQuotation() string { return quotation.Split(p.opening(), 2)[0] }

// blamesField reports whether the error is about some field of the request other than its model.
func (p *Problem) blamesField() bool {
	param := p.Object.Get("param").Str
	namesField := fieldPath.MatchString(param) && param != "model"
	return namesField || badValue.MatchString(p.opening())
}

// relayed returns the start of the provider's own error, where OpenRouter passes one on.
func (p *Problem) relayed() string {
	raw := p.Object.Get("metadata.raw").Str
	return raw[:min(len(raw), maxOpeningBytes)]
}
