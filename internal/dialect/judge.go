package dialect

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longWait is the wait from which a fault counts as exhaustion, whatever it calls itself.
const longWait = time.Hour

var (
	aboutTokens = re(`token|\b[io]?tpm\b`)
	aboutRate   = re(`^rate limit|^too many requests`)
	// Validation errors often quote the whole request, so a mention counts unless a value follows it.
	usageField = re(`(?:stream_options|include_usage)(\\*["']?: ?(?:\{|true))?`)
)

// Judge gives the verdict on a reply whose status is not 2xx. The operator's rules come first, then
// what is known of providers, then the status.
func Judge(status int, h http.Header, body []byte, now time.Time, rules []Rule) Fault {
	p := readProblem(body)
	fallback := byStatus(status)
	advice := h.Get("X-Should-Retry")
	if advice == "true" && fallback == CallerFault && status >= 400 {
		fallback = Transient
	}
	f := p.judge(status, fallback, h, now, rules)
	f.NoRetry = advice == "false"
	return f
}

// judgeInBand gives the verdict on an error that arrived inside a 200.
func judgeInBand(raw []byte, h http.Header, now time.Time, rules []Rule) Fault {
	p := readProblem(raw)
	stated := p.status()
	status := cmp.Or(stated, http.StatusBadGateway)
	fallback := byStatus(status)
	if fallback == ServerFault {
		fallback = Transient // the request was accepted, so it is not what breaks the server
	}
	f := p.judge(status, fallback, h, now, rules)
	if stated == 0 {
		f.Status = f.usualStatus()
	}
	f.Body = OpenAI.envelope(p.errorObject(OpenAI, f.Status))
	return f
}

// broken is the fault for a 200 that is unsound without saying why.
func broken(message string) Fault {
	const status = http.StatusBadGateway
	return Fault{Verdict: Transient, Status: status, Body: OpenAI.envelope(OpenAI.newError(status, upstreamFailed, message))}
}

// judge gives the fallback verdict if no rule or quirk applies.
func (p *problem) judge(status int, fallback Verdict, h http.Header, now time.Time, rules []Rule) Fault {
	f := Fault{Verdict: fallback, Status: status, Code: p.code(), Wait: p.wait(status, h, now)}
	rule, q := p.rule(status, rules), p.quirk(status)
	switch {
	case rule != nil:
		f.Verdict = rule.Verdict
	case q != nil:
		f.Verdict, f.Refused, f.Foreign = q.verdict, q.refused, q.foreign
		if q.falseHint {
			f.Wait = 0
		}
	case status == http.StatusUnauthorized:
		f.Refused = Key
	case status == http.StatusForbidden && strings.HasPrefix(p.body, "<"):
		f.Refused, f.Doubt = Key, Firewall
	case status == http.StatusForbidden:
		f.Refused, f.Doubt = Key, Unexplained
	}
	if rule == nil && f.Wait >= longWait && f.Verdict != CallerFault && f.Verdict != TooLarge {
		f.Verdict = Exhausted
	}
	f.Tokens = f.Verdict == Throttled && (p.named("tokens") || aboutTokens.MatchString(p.opening()+p.quotas()))
	f.UsageField = (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) && p.blamesUsageField()
	return f
}

func byStatus(status int) Verdict {
	switch status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden:
		return Exhausted
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusRequestTimeout, 498: // Groq's flex tier is full
		return Transient
	case http.StatusInternalServerError:
		return ServerFault
	case http.StatusNotImplemented:
		return CallerFault
	}
	if 300 <= status && status < 500 { // a redirect is passed on, since following it would leak the key
		return CallerFault
	}
	return Transient
}

func (p *problem) rule(status int, rules []Rule) *Rule {
	for i, r := range rules {
		if (r.Status == 0 || r.Status == status) && (r.Code == "" || p.named(r.Code)) &&
			(r.Text == "" || containsFold(p.body, r.Text) || containsFold(p.message, r.Text)) {
			return &rules[i]
		}
	}
	return nil
}

func containsFold(s, part string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(part))
}

func (p *problem) quirk(status int) *quirk {
	for i := range quirks {
		if quirks[i].applies(status, p) {
			return &quirks[i]
		}
	}
	return nil
}

func (p *problem) blamesUsageField() bool {
	for _, mention := range usageField.FindAllStringSubmatch(p.body, -1) {
		if mention[1] == "" {
			return true
		}
	}
	return false
}

// status returns the HTTP status that an error inside a 200 states or implies, or 0.
func (p *problem) status() int {
	for _, name := range p.names {
		if n, err := strconv.Atoi(name); err == nil && 400 <= n && n < 600 {
			return n
		}
	}
	for _, name := range p.names {
		if status, ok := standsFor[name]; ok {
			return status
		}
	}
	if aboutRate.MatchString(p.opening()) || p.waitInMessage() > 0 {
		return http.StatusTooManyRequests
	}
	return 0
}

// usualStatus returns the status that such a fault has when it comes as an HTTP error.
func (f *Fault) usualStatus() int {
	switch {
	case f.Refused == Key:
		return http.StatusUnauthorized
	case f.Refused == Model:
		return http.StatusNotFound
	case f.Verdict == Throttled, f.Verdict == Exhausted:
		return http.StatusTooManyRequests
	case f.Verdict == TooLarge, f.Verdict == CallerFault:
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}
