package fault

import (
	"net/http"
	"strings"
	"time"
)

// longWait is the wait from which a fault counts as exhaustion, whatever it calls itself.
const longWait = time.Hour

// statusFlexFull is Groq's status for a flex tier that has no room.
const statusFlexFull = 498

var (
	aboutTokens = re(`token|\b[io]?tpm\b`)
	// usageField matches a mention of the request for usage, and captures a value that follows it.
	usageField = re(`(?:stream_options|include_usage)(\\*["']?: ?(?:\{|true))?`)
)

// Judge gives the verdict on a reply whose status is not 2xx. The operator's rules come first, then
// the vendors' quirks, then the kinds of error that any host may send, then the status.
func Judge(status int, h http.Header, body []byte, now time.Time, rules []Rule) Fault {
	p := ReadReply(h, body)
	fallback := byStatus(status)
	advice := h.Get("X-Should-Retry")
	if advice == "true" && fallback == CallerFault && status >= http.StatusBadRequest {
		fallback = Transient
	}
	f := p.judge(status, fallback, h, now, rules)
	f.NoRetry = advice == "false"
	return f
}

// judge gives the fallback verdict if no rule, quirk or kind applies.
func (p *Problem) judge(status int, fallback Verdict, h http.Header, now time.Time, rules []Rule) Fault {
	f := Fault{Verdict: fallback, Status: status, Code: p.code(), Wait: p.wait(status, h, now)}
	ofPairing := false
	rule := findRule(rules, status, p)
	if rule != nil {
		f.Verdict = rule.Verdict
	} else if q := recognise(status, p); q != nil {
		f.Verdict = q.verdict
		f.Refused = q.refused
		ofPairing = q.ofPairing
		if q.falseHint {
			f.Wait = 0
		}
	} else {
		f.Refused, f.Doubt = p.refusalByStatus(status)
	}

	waitingCures := f.Verdict != CallerFault && f.Verdict != TooLarge
	if rule == nil && waitingCures && f.Wait >= longWait {
		f.Verdict = Exhausted
	}
	f.Scope = f.Verdict.UsualScope()
	if ofPairing {
		f.Scope = OfPairing
	}
	f.Tokens = f.Verdict == Throttled && p.blamesTokens()
	if f.Tokens {
		f.TokenLimit = p.tokenLimit()
	}
	invalid := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
	f.UsageField = invalid && p.blamesUsageField()
	return f
}

// recognise returns the meaning of an error that its status alone does not give, or nil.
func recognise(status int, p *Problem) *quirk {
	if q := findQuirk(status, p); q != nil {
		return q
	}
	return findKind(status, p)
}

// byStatus returns the verdict on an error of which only the status is known.
func byStatus(status int) Verdict {
	switch status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden:
		return Exhausted
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusRequestTimeout, statusFlexFull:
		return Transient
	case http.StatusInternalServerError:
		return ServerFault
	case http.StatusNotImplemented:
		return CallerFault
	}
	// Sending the same request again would draw the same redirect, or the same 4xx.
	if http.StatusMultipleChoices <= status && status < http.StatusInternalServerError {
		return CallerFault
	}
	return Transient
}

// refusalByStatus returns what an error that matches no rule, quirk or kind refuses, and how surely.
func (p *Problem) refusalByStatus(status int) (Subject, Doubt) {
	switch {
	case status == http.StatusUnauthorized:
		return RefusedKey, 0
	case status == http.StatusForbidden && strings.HasPrefix(p.body, "<"):
		return RefusedKey, Firewall
	case status == http.StatusForbidden:
		return RefusedKey, Unexplained
	}
	return 0, 0
}

func (p *Problem) blamesTokens() bool {
	return p.named("tokens") || aboutTokens.MatchString(p.opening()+p.quotas())
}

func (p *Problem) blamesUsageField() bool {
	for _, mention := range usageField.FindAllStringSubmatch(p.body, -1) {
		// Validation errors often quote the whole request, so a mention counts unless a value follows it.
		if mention[1] == "" {
			return true
		}
	}
	return false
}
