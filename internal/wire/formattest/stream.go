package formattest

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
)

// Data returns an event that has no name.
func Data(text string) string { return "data: " + text + "\n\n" }

// Typed returns an event whose data repeats its name as its type. Members begins with a comma, or is empty.
func Typed(name, members string) string {
	return "event: " + name + "\n" + Data(`{"type":"`+name+`"`+members+`}`)
}

// NewJudge returns the judge for the stream of a call to e that asks for so many choices.
func NewJudge(e format.Endpoint, choices int) *format.Judge {
	r := format.Request{Endpoint: e, Choices: choices}
	return new(r.NewJudge(nil, nil))
}

// Follow plays a stream and spells the kinds of its events: . Filler, c Content, f Finish, u UsageOnly,
// e End, X Failure.
func Follow(j *format.Judge, text string) string {
	var scanner frame.Scanner
	var kinds []byte
	buf := []byte(text)
	for ev, n := scanner.Next(buf); n > 0; ev, n = scanner.Next(buf) {
		kinds = append(kinds, ".cfueX"[j.Next(ev, Now())])
		buf = buf[n:]
	}
	return string(kinds)
}

// StreamCase is a stream, and how it should be judged.
type StreamCase struct {
	Name  string
	Text  string
	Kinds string // as Follow spells them
	// Verdict and Status are those of the stream if it ends there.
	Verdict fault.Verdict
	Status  int
}

// Check plays the stream as the reply to a call to e.
func (c StreamCase) Check(t *testing.T, e format.Endpoint) {
	t.Helper()
	j := NewJudge(e, 1)
	kinds := Follow(j, c.Text)
	f := fault.New(fault.OK, 0)
	if !j.Complete() {
		f = j.Cut()
	}
	if kinds != c.Kinds || f.Verdict != c.Verdict || f.Status != c.Status {
		t.Errorf("%s: got %s, %s, %d; want %s, %s, %d", c.Name, kinds, f.Verdict, f.Status, c.Kinds, c.Verdict, c.Status)
	}
	if f.Scope != f.Verdict.UsualScope() && (f.Verdict != fault.CallerFault || f.Scope != fault.OfPairing) {
		t.Errorf("%s: %s has scope %d", c.Name, f.Verdict, f.Scope)
	}
	if strings.Contains(kinds, "X") && ErrorMessage(t, j.Fault.Body) == "" {
		t.Errorf("%s: no message in %s", c.Name, j.Fault.Body)
	}
}

// CheckAnswer checks what is noted of a stream from e.
func CheckAnswer(t *testing.T, e format.Endpoint, text string, want format.Answer) {
	t.Helper()
	j := NewJudge(e, 1)
	Follow(j, text)
	if j.Answer != want {
		t.Errorf("%.80q: got %+v, want %+v", text, j.Answer, want)
	}
}

// ParseEvent returns the one event in text.
func ParseEvent(text string) frame.Event { return new(frame.Scanner).Rest([]byte(text)) }

// CheckNoAllocations checks that judging an event from e allocates nothing.
func CheckNoAllocations(t *testing.T, e format.Endpoint, event string) {
	t.Helper()
	j := NewJudge(e, 1)
	ev := ParseEvent(event)
	now := Now()
	if n := testing.AllocsPerRun(100, func() { j.Next(ev, now) }); n != 0 {
		t.Errorf("%s: %v allocations", e.Path, n)
	}
}
