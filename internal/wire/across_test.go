package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/vendors"
)

func dialects() (all []ir.Dialect) {
	for _, f := range &formats {
		if d, ok := f.(ir.Dialect); ok {
			all = append(all, d)
		}
	}
	return all
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

var anyModel = &Target{Vendor: vendors.Named("generic"), Model: "m"}

// written returns a neutral request as a caller of that dialect would send it.
func written(t fataler, d ir.Dialect, r *ir.Request) *format.Request {
	t.Helper()
	r.Prepare(d.Policy())
	endpoint, body := d.EncodeRequest(r, &ir.Target{Model: "m", CapField: "max_tokens"})
	facts, err := endpoint.Read(body)
	if err != nil || r.Objection() != nil {
		t.Fatalf("%s: %v, %v", d.Policy().Name, err, r.Objection())
	}
	return &facts
}

func translated(t fataler, r *format.Request, to ir.Dialect) Plan {
	t.Helper()
	plan, unfit := newTranslation(r, anyModel, Origin{}, dialectOf(&r.Endpoint), to)
	if unfit != nil {
		t.Fatalf("%s\n%s", unfit.Reason, r.Body)
	}
	return plan
}

// prose is text with all that needs escaping, which is not blank.
var prose = rapid.Custom(func(t *rapid.T) string {
	return "x" + rapid.StringOfN(rapid.RuneFrom([]rune("a \"\\\n\t<é😀{")), 0, 12, -1).Draw(t, "text")
})

func drawWords(t *rapid.T) ir.Part { return ir.Part{Text: ir.Quote(prose.Draw(t, "words"))} }

var toolNames = []string{"weather", "look_up"}

func drawCalls(t *rapid.T) (calls []ir.Part) {
	for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
		calls = append(calls, ir.Part{
			Kind:      ir.Call,
			ID:        rapid.SampledFrom([]string{"call_00000", "functions.x:", strings.Repeat("long", 20)}).Draw(t, "id") + fmt.Sprint(i),
			Name:      rapid.SampledFrom(toolNames).Draw(t, "tool"),
			Arguments: ir.Raw(`{"z":"` + string(ir.Quote(prose.Draw(t, "argument"))) + `","a":9007199254740993}`),
		})
	}
	return calls
}

func drawConversation(t *rapid.T) *ir.Request {
	r := &ir.Request{Cap: 100}
	for _, name := range toolNames {
		r.Tools = append(r.Tools, ir.Tool{Name: name, Schema: ir.Raw(`{"type":"object","properties":{"z":{},"a":{}}}`)})
	}
	r.Add(ir.System, drawWords(t))
	r.Add(ir.User, drawWords(t))
	if rapid.Bool().Draw(t, "image") {
		r.Add(ir.User, ir.Part{Kind: ir.Media, Source: &ir.Source{MediaType: "image/png", Data: ir.Text("iVBORw0KGgo=")}})
	}
	for range rapid.IntRange(0, 3).Draw(t, "rounds") {
		calls := drawCalls(t)
		r.Add(ir.Assistant, drawWords(t))
		r.Add(ir.Assistant, calls...)
		for _, call := range calls {
			r.Add(ir.User, ir.Part{Kind: ir.Result, ID: call.ID, Content: []ir.Part{drawWords(t)}})
		}
		if len(calls) == 0 || rapid.Bool().Draw(t, "more") {
			r.Add(ir.User, drawWords(t))
		}
	}
	return r
}

// gist returns what parts mean, without the ids that a translation may change.
func gist(parts []ir.Part) (lines []string) {
	for _, p := range parts {
		switch p.Kind {
		case ir.Call:
			lines = append(lines, "call "+p.Name+string(p.Arguments))
		case ir.Result:
			lines = append(lines, "result "+p.Name+fmt.Sprint(gist(p.Content)))
		case ir.Media:
			lines = append(lines, p.Source.MediaType+" "+p.Source.Data.String())
		default:
			lines = append(lines, p.Text.String())
		}
	}
	return lines
}

func gistOfRequest(r *ir.Request) (lines []string) {
	for _, tool := range r.Tools {
		lines = append(lines, tool.Name+string(tool.Schema))
	}
	for _, turn := range r.Turns {
		lines = append(lines, fmt.Sprint(turn.Role, gist(turn.Parts)))
	}
	return append(lines, fmt.Sprint(r.Cap))
}

func TestAConversationGoesRoundTheFormatsUnchanged(t *testing.T) {
	if len(dialects()) != 4 {
		t.Fatalf("%d formats can be translated", len(dialects()))
	}
	rapid.Check(t, func(t *rapid.T) {
		original := drawConversation(t)
		way := rapid.Permutation(dialects()).Draw(t, "way")
		request := written(t, way[0], original)
		for _, to := range append(way[1:], way[0]) {
			next := translated(t, request, to).Request()
			if again := translated(t, request, to).Request(); string(again.Body) != string(next.Body) {
				t.Fatalf("one request gave two translations:\n%s\n%s", next.Body, again.Body)
			}
			request = next
		}

		back, _, err := way[0].DecodeRequest(&ir.Incoming{Request: request})
		if err != nil {
			t.Fatal(err)
		}
		back.Prepare(way[0].Policy())
		if got, want := gistOfRequest(back), gistOfRequest(original); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

// greeting returns a short request of a dialect, and the replier that a server of it would use.
func greeting(t fataler, d ir.Dialect, stream bool) (*format.Request, ir.Replier) {
	t.Helper()
	r := &ir.Request{Stream: stream, Cap: 100}
	r.Add(ir.User, ir.Part{Text: ir.Text("Hello.")})
	request := written(t, d, r)
	asking, err := request.Read([]byte(strings.Join(toStrings(request.Rewrite(format.Edit{AskUsage: stream})), "")))
	if err != nil {
		t.Fatalf("%v", err)
	}
	_, replier, err := d.DecodeRequest(&ir.Incoming{Request: &asking})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &asking, replier
}

func toStrings(pieces [][]byte) (all []string) {
	for _, piece := range pieces {
		all = append(all, string(piece))
	}
	return all
}

func drawReply(t *rapid.T) *ir.Reply {
	count := rapid.IntRange(1, 1000)
	reply := &ir.Reply{
		Head:   ir.Head{ID: "answer", Model: "m"},
		Parts:  append([]ir.Part{drawWords(t)}, drawCalls(t)...),
		Finish: rapid.SampledFrom([]ir.Finish{ir.Done, ir.Capped}).Draw(t, "finish"),
		Usage:  format.Usage{Input: count.Draw(t, "in"), CacheRead: count.Draw(t, "cached"), Output: count.Draw(t, "out"), Reported: true},
	}
	if len(reply.Parts) > 1 {
		reply.Finish = ir.Called
	}
	return reply
}

// streamed returns a reply as a server would stream it, a rune at a time.
func streamed(server ir.Replier, reply *ir.Reply) []byte {
	encoder := server.NewEncoder(time.Time{})
	b := encoder.Encode(nil, &ir.Event{Type: ir.Start, Head: reply.Head, Input: 1})
	for _, p := range reply.Parts {
		b = encoder.Encode(b, &ir.Event{Type: ir.Begin, Kind: p.Kind, ID: p.ID, Name: p.Name})
		for _, r := range p.Text.String() + string(p.Arguments) {
			b = encoder.Encode(b, &ir.Event{Type: ir.Delta, Kind: p.Kind, Text: ir.Quote(string(r))})
		}
		b = encoder.Encode(b, &ir.Event{Type: ir.End, Kind: p.Kind, Arguments: p.Arguments})
	}
	return encoder.Close(b, reply.Finish, reply.Usage)
}

// relayed feeds a stream to a plan in pieces of the sizes that next gives, and returns what the caller gets.
func relayed(plan Plan, caller *format.Endpoint, body []byte, next func() int) (got []byte, f *Failure) {
	s := plan.Stream(http.Header{}, time.Time{}, false)
	for len(body) > 0 && f == nil {
		n := copy(s.Space(), body[:min(len(body), next())])
		body = body[n:]
		f = s.Received(n, time.Time{})
		got = append(got, s.Ready()...)
		s.Take(len(s.Ready()))
	}
	if f == nil {
		f = s.Finish(caller, time.Time{})
	}
	s.EndWith(nil)
	return append(got, s.Ready()...), f
}

// heard reads a stream as a client of the caller's format would, and reports whether it is whole.
func heard(t fataler, caller *format.Request, body []byte) (reply ir.Reply, whole bool) {
	t.Helper()
	judge := caller.NewJudge(http.Header{}, nil)
	decoder := dialectOf(&caller.Endpoint).NewDecoder()
	var scanner frame.Scanner
	for event, n := scanner.Next(body); n > 0; event, n = scanner.Next(body) {
		body = body[n:]
		judge.Next(event, time.Time{})
		if len(event.Data) == 0 {
			continue
		}
		events, err := decoder.Decode(nil, event.Data)
		if err != nil {
			t.Fatalf("%v in %s", err, event.Data)
		}
		for _, e := range events {
			switch e.Type {
			case ir.Begin:
				reply.Parts = append(reply.Parts, ir.Part{Kind: e.Kind, ID: e.ID, Name: e.Name})
			case ir.Delta:
				last := &reply.Parts[len(reply.Parts)-1]
				last.Text = append(last.Text, e.Text...)
				last.Arguments = last.Text.Plain()
			case ir.Finished:
				reply.Finish = e.Finish
			}
		}
	}
	reply.Usage = judge.Usage
	return reply, judge.Complete()
}

func wantSameReply(t fataler, got, want *ir.Reply) {
	t.Helper()
	if err := got.Check(nil); err != nil {
		t.Fatalf("%v", err)
	}
	if !reflect.DeepEqual(gist(got.Parts), gist(want.Parts)) || got.Finish != want.Finish || got.Usage != want.Usage {
		t.Fatalf("got  %q, %v, %+v\nwant %q, %v, %+v", gist(got.Parts), got.Finish, got.Usage, gist(want.Parts), want.Finish, want.Usage)
	}
}

func TestAReplyIsTheSameInEveryFormat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pair := rapid.Permutation(dialects()).Draw(t, "formats")
		want := drawReply(t)
		caller, _ := greeting(t, pair[0], false)
		_, server := greeting(t, pair[1], false)

		body, _, f := translated(t, caller, pair[1]).Reply(http.Header{}, server.Reply(want, time.Time{}), time.Time{})
		if f != nil || !json.Valid(body) {
			t.Fatalf("%+v: %s", f, body)
		}
		got, err := pair[0].DecodeReply(body)
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := caller.JudgeReply(http.Header{}, body, time.Time{}, nil)
		got.Usage = answer.Usage
		wantSameReply(t, &got, want)
	})
}

func TestAStreamIsTheSameInEveryFormatHoweverItIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pair := rapid.Permutation(dialects()).Draw(t, "formats")
		want := drawReply(t)
		caller, _ := greeting(t, pair[0], true)
		_, server := greeting(t, pair[1], true)
		sizes := rapid.SliceOfN(rapid.IntRange(1, 300), 1, 5).Draw(t, "sizes")
		reads := 0
		next := func() int {
			reads++
			return sizes[reads%len(sizes)]
		}
		sent := streamed(server, want)

		body, f := relayed(translated(t, caller, pair[1]), &caller.Endpoint, sent, next)
		got, whole := heard(t, caller, body)
		if f != nil || !whole {
			t.Fatalf("%+v: %s", f, body)
		}
		wantSameReply(t, &got, want)

		cut := sent[:rapid.IntRange(0, len(sent)).Draw(t, "cut")]
		body, f = relayed(translated(t, caller, pair[1]), &caller.Endpoint, cut, next)
		got, whole = heard(t, caller, body)
		if whole != (f == nil) || whole && !reflect.DeepEqual(gist(got.Parts), gist(want.Parts)) {
			t.Fatalf("cut short, it has the failure %+v and reads\n%s", f, body)
		}
	})
}

func TestAMalformedCallIsTheModelsFailure(t *testing.T) {
	broken := &ir.Reply{Parts: []ir.Part{{Kind: ir.Call, ID: "call_000000", Name: "f", Arguments: ir.Raw(`{"a":`)}}, Finish: ir.Called}
	chat := dialects()[0]
	_, server := greeting(t, chat, true)
	for _, d := range dialects()[1:] {
		caller, _ := greeting(t, d, true)
		body, f := relayed(translated(t, caller, chat), &caller.Endpoint, streamed(server, broken), func() int { return bufferSize })
		if _, whole := heard(t, caller, body); f == nil || whole {
			t.Errorf("%s: %+v, with\n%s", d.Policy().Name, f, body)
		}
	}
}

func TestAMalformedRequestIsTheCallers(t *testing.T) {
	for path, body := range map[string]string{
		"/v1/chat/completions":             `{"model":"m","messages":[7]}`,
		"/v1/responses":                    `{"model":"m","input":7}`,
		"/v1/messages":                     `{"model":"m","max_tokens":1,"messages":[{"role":"user","content":7}]}`,
		"/v1beta/models/m:generateContent": `{"contents":[{"parts":[7]}]}`,
	} {
		endpoint := Identify(httptest.NewRequest(http.MethodPost, path, nil))
		request, err := endpoint.Read([]byte(body))
		if err != nil {
			continue // It is refused before any plan is made.
		}
		if _, unfit := newTranslation(&request, anyModel, Origin{}, dialectOf(&endpoint), dialects()[0]); unfit == nil || !unfit.Malformed {
			t.Errorf("%s: %+v", path, unfit)
		}
	}
}

// BenchmarkTranslatedRequest shows that time and memory grow in step with the request, which is a long tool loop.
func BenchmarkTranslatedRequest(b *testing.B) {
	const roundSize = 2000
	all := dialects()
	for i, from := range all {
		for _, size := range []int{2e5, 2e6, 2e7} {
			r := &ir.Request{Cap: 100}
			r.Add(ir.User, ir.Part{Text: ir.Text("Go.")})
			for n := range size / roundSize {
				id := fmt.Sprint("call_", n)
				r.Add(ir.Assistant, ir.Part{Kind: ir.Call, ID: id, Name: "read", Arguments: ir.Raw(`{"path":"a"}`)})
				r.Add(ir.User, ir.Part{Kind: ir.Result, ID: id, Content: []ir.Part{{Text: ir.Text(strings.Repeat(`a line\n`, roundSize/8))}}})
			}
			request := written(b, from, r)
			to := all[(i+1)%len(all)]
			b.Run(fmt.Sprintf("%s to %s/%d", from.Policy().Name, to.Policy().Name, size), func(b *testing.B) {
				b.ReportAllocs()
				b.SetBytes(int64(len(request.Body)))
				for b.Loop() {
					translated(b, request, to)
				}
			})
		}
	}
}
