package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/vendors"
)

const (
	// leastTranslated is the percentage of recorded requests that should translate in each direction.
	leastTranslated = 85
	// shownReasons is how many of the commonest reasons for the rest are listed.
	shownReasons = 4
)

// A speaker is one of the formats between which calls are translated.
type speaker struct {
	name     string
	api      string
	op       string // ends the recording's Op
	endpoint string
	model    string
	greeting string // a request, with a verb for whether to stream
}

var speakers = []speaker{
	{"chat", "openai", "chat/completions", wire.ChatEndpoint, "gpt-5",
		`{"model":"m","stream":%t,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"Hi"}]}`},
	{"responses", "openai", "responses", wire.ResponsesEndpoint, "gpt-5", `{"model":"m","stream":%t,"store":false,"input":"Hi"}`},
	{"messages", "anthropic", "messages", "", "claude-opus-4-7",
		`{"model":"m","stream":%t,"max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`},
	{"gemini", "gemini", "enerateContent", "", "gemini-3-pro", `{"contents":[{"parts":[{"text":"%t"}]}]}`},
}

func (s *speaker) target() *wire.Target {
	api := format.API(s.api)
	return &wire.Target{API: api, Vendor: vendors.Named(s.api), Model: s.model, Endpoint: s.endpoint}
}

// greet returns a request in the speaker's format.
func (s *speaker) greet(stream bool) *recording {
	r := &recording{API: s.api, Op: s.op, Model: "m", SSE: stream, Request: fmt.Sprintf(s.greeting, stream)}
	if s.api == "gemini" {
		r.Op = map[bool]string{false: "generateContent", true: "streamGenerateContent"}[stream]
	}
	return r
}

// plan returns how r would be put to a model of the speaker's format, or why it cannot be.
func (s *speaker) plan(r *recording) (wire.Plan, *format.Request, string) {
	endpoint := wire.Identify(httptest.NewRequest(http.MethodPost, r.path(), nil))
	request, err := endpoint.Read([]byte(r.Request))
	if err != nil {
		return nil, nil, err.Error()
	}
	plan, unfit := s.target().Plan(&request, wire.Origin{})
	if unfit != nil {
		_, what, found := strings.Cut(unfit.Reason, " cannot keep ")
		if !found {
			what = unfit.Reason
		}
		return nil, nil, what
	}
	return plan, &request, ""
}

// direction is what has been seen of the recordings of one format, put into another.
type direction struct {
	requests, replies score
	reasons           map[string]int // why requests did not translate
}

// crossings translates each good exchange into every other format. It does no I/O.
type crossings struct {
	out        io.Writer
	directions map[string]*direction
}

func (c *crossings) check(r *recording) {
	i := slices.IndexFunc(speakers, func(s speaker) bool { return s.api == r.API && strings.HasSuffix(r.Op, s.op) })
	want := read(r.API, r.Body)
	if i < 0 || r.Status != http.StatusOK || !want.isGood() {
		return
	}
	for _, other := range speakers {
		if other != speakers[i] {
			c.cross(r, &speakers[i], &other)
		}
	}
}

func (c *crossings) cross(r *recording, own, other *speaker) {
	d := c.direction(own.name + " to " + other.name)
	_, _, reason := other.plan(r)
	d.requests.add(reason == "")
	if reason != "" {
		d.reasons[reason]++
	}

	// The reply is brought back to a caller of the other format. A job in the background has none yet, and
	// only one choice is ever asked for.
	stream := !gjson.Valid(r.Body)
	plan, caller, _ := own.plan(other.greet(stream))
	asked := gjson.Parse(r.Request)
	severalChoices := highest(asked, "n", "generationConfig.candidateCount") > 1
	if plan == nil || !plan.Translated() || severalChoices || asked.Get("background").Bool() {
		return
	}
	miss := compare(r, other.api, bringBack(plan, caller, r.Body, stream))
	d.replies.add(miss == "")
	if miss != "" {
		fmt.Fprintf(c.out, "%s: in %s, %s\n", r.File, other.name, miss)
	}
}

// bringBack returns the reply as the caller gets it, or the cause of its failure.
func bringBack(plan wire.Plan, caller *format.Request, body string, stream bool) string {
	now := time.Now()
	if !stream {
		reply, _, f := plan.Reply(http.Header{}, []byte(body), now)
		if f != nil {
			return f.Cause
		}
		return string(reply)
	}
	s := plan.Stream(http.Header{}, now, true)
	for body != "" {
		n := copy(s.Space(), body)
		body = body[n:]
		if f := s.Received(n, now); f != nil {
			return f.Cause
		}
	}
	if f := s.Finish(&caller.Endpoint, now); f != nil {
		return f.Cause
	}
	s.EndWith(nil)
	return string(s.Ready())
}

// compare says how a translated reply differs from the recorded one, or returns "".
func compare(r *recording, api, translated string) string {
	want, got := read(r.API, r.Body), read(api, translated)
	lost, beginsAlike := strings.CutPrefix(want.said.text.String(), got.said.text.String())
	// Claude refuses a conversation that holds a blank block, so a Messages caller gets none after its last words.
	keepsText := beginsAlike && (lost == "" || api == "anthropic" && strings.TrimSpace(lost) == "")
	switch {
	case want.said.hasBrokenCall() && got.isGood():
		return "a tool call whose arguments are not JSON looks whole"
	case want.said.hasBrokenCall():
	case !got.isGood():
		const shown = 100
		return "it is no answer: " + translated[:min(len(translated), shown)]
	case !keepsText:
		return "the text differs"
	case !got.said.sameCalls(&want.said):
		return "the tool calls differ"
	case want.tokens.Prompt+want.tokens.Output == 0:
		// The provider gave no counts, and a format that must have some gets an estimate.
	case got.tokens.Prompt != want.tokens.Prompt, got.tokens.Output != want.tokens.Output:
		return fmt.Sprintf("the tokens are %+v, not %+v", got.tokens, want.tokens)
	}
	return ""
}

func (c *crossings) direction(name string) *direction {
	if c.directions == nil {
		c.directions = map[string]*direction{}
	}
	if c.directions[name] == nil {
		c.directions[name] = &direction{reasons: map[string]int{}}
	}
	return c.directions[name]
}

// finish prints the totals, and returns an error if any direction falls short.
func (c *crossings) finish() error {
	var short []string
	for _, name := range slices.Sorted(maps.Keys(c.directions)) {
		d := c.directions[name]
		percent := 100 * float64(d.requests.passed) / float64(d.requests.tried)
		fmt.Fprintf(c.out, "%s: %.1f%% of %d requests translate; replies kept: %v\n", name, percent, d.requests.tried, &d.replies)
		commonest := slices.SortedFunc(maps.Keys(d.reasons), func(a, b string) int {
			return cmp.Or(cmp.Compare(d.reasons[b], d.reasons[a]), cmp.Compare(a, b))
		})
		for _, reason := range commonest[:min(len(commonest), shownReasons)] {
			fmt.Fprintf(c.out, "  %4d %s\n", d.reasons[reason], reason)
		}
		if percent < leastTranslated || d.replies.passed < d.replies.tried {
			short = append(short, name)
		}
	}
	if len(short) > 0 {
		return fmt.Errorf("these translations fall short: %s", strings.Join(short, ", "))
	}
	return nil
}
