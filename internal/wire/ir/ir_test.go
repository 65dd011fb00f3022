package ir

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func words(text string) Part    { return Part{Text: Text(text)} }
func call(id, name string) Part { return Part{Kind: Call, ID: id, Name: name} }
func result(id, name, text string) Part {
	return Part{Kind: Result, ID: id, Name: name, Content: []Part{words(text)}}
}

// outline returns the turns of r in brief: a role's number, and then its parts.
func outline(r *Request) string {
	var turns []string
	for _, turn := range r.Turns {
		text := []string{fmt.Sprint(turn.Role)}
		for _, p := range turn.Parts {
			switch p.Kind {
			case Call:
				text = append(text, p.Name+string(p.Arguments))
			case Result:
				text = append(text, p.Name+"="+string(p.Content[0].Text))
			default:
				text = append(text, string(p.Text))
			}
		}
		turns = append(turns, strings.Join(text, " "))
	}
	return strings.Join(turns, " | ")
}

func TestTurnsAreArranged(t *testing.T) {
	for _, tt := range []struct {
		name  string
		turns []Turn
		want  string // the outline, or the objection
	}{
		{
			"results come first, in the order of their calls",
			[]Turn{{Assistant, []Part{call("1", "f"), call("2", "g")}}, {User, []Part{words("hi"), result("2", "", "b"), result("1", "", "a")}}},
			"2 f{} g{} | 1 f=a g=b hi",
		},
		{
			"those with no ids are paired by name and order",
			[]Turn{{Assistant, []Part{call("", "f"), call("", "g"), call("", "f")}}, {User, []Part{result("", "g", "b"), result("", "f", "a"), result("", "f", "c")}}},
			"2 f{} g{} f{} | 1 f=a g=b f=c",
		},
		{
			"a system turn stays in its place, but not between a call and its result",
			[]Turn{{User, []Part{words("hi")}}, {Assistant, []Part{call("1", "f")}}, {System, []Part{words("mind")}}, {User, []Part{result("1", "", "a")}}},
			"1 hi | 2 f{} | 1 f=a | 0 mind",
		},
		{
			"blank text goes, and the turns around it join",
			[]Turn{{User, []Part{words("a")}}, {Assistant, []Part{words(` \n`)}}, {User, []Part{words("b")}}},
			"1 a b",
		},
		{"no result", []Turn{{Assistant, []Part{call("1", "f")}}}, "a tool call that has no result"},
		{"no call", []Turn{{User, []Part{words("hi"), result("1", "", "a")}}}, "a tool result that follows no call"},
		{"the user's call", []Turn{{User, []Part{call("1", "f"), result("1", "", "a")}}}, "a tool call that is not the assistant's"},
		{"no message", []Turn{{System, []Part{words("mind")}}}, "a conversation with no message in it"},
	} {
		r := &Request{Turns: tt.turns}
		r.Prepare(new(Policy))
		var got string
		if o := r.Objection(); o != nil {
			got = o.What
		} else {
			got = outline(r)
		}
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestNamesAndIDsAreMadeToFit(t *testing.T) {
	long := strings.Repeat("server.", 15)
	originals := []string{"fine", "a.b", "a:b", long + "one", long + "two", "7up"}
	prepare := func(rounds int) (*Request, Names) {
		r := new(Request)
		for _, name := range originals {
			r.Tools = append(r.Tools, Tool{Name: name})
		}
		for _, name := range originals[:rounds] {
			r.Add(Assistant, call("functions.f:0", name), call("same", name))
			r.Add(User, result("functions.f:0", "", "a"), result("same", "", "b"))
		}
		return r, r.Prepare(new(Policy))
	}
	r, names := prepare(len(originals))

	ids := map[string]bool{}
	for i, tool := range r.Tools {
		if !fittingName.MatchString(tool.Name) || names.Restore(tool.Name) != originals[i] {
			t.Errorf("%q became %q, and comes back as %q", originals[i], tool.Name, names.Restore(tool.Name))
		}
		for j, c := range r.Turns[2*i].Parts {
			answer := r.Turns[2*i+1].Parts[j]
			if ids[c.ID] || !fittingID.MatchString(c.ID) || answer.ID != c.ID || c.Name != tool.Name || answer.Name != tool.Name {
				t.Errorf("the call is %+v, and its result %+v", c, answer)
			}
			ids[c.ID] = true
		}
	}
	if shorter, _ := prepare(2); fmt.Sprint(shorter.Turns) != fmt.Sprint(r.Turns[:4]) {
		t.Error("a later turn has changed an earlier one")
	}
}

func TestEachFieldMeetsItsFate(t *testing.T) {
	from := &Policy{Fields: []Field{
		{Name: "heat", Fate: Carried, Setting: Temperature, Default: "1"},
		{Name: "k", Fate: Carried, Setting: TopK},
		{Name: "stop", Fate: Carried, Setting: Stop},
		{Name: "hint", Fate: Dropped},
		{Name: "n", Fate: Skips, Default: "1"},
	}}
	to := &Policy{Lacks: map[Setting]Fate{TopK: Dropped, Stop: Skips}}

	for _, tt := range []struct {
		field, value       string
		dropped, objection string
		temperature        string
	}{
		{field: "heat", value: "0.5", temperature: "0.5"},
		{field: "heat", value: "1.0"},
		{field: "k", value: "5", dropped: "k"},
		{field: "stop", value: `["x"]`, objection: "stop"},
		{field: "hint", value: "true", dropped: "hint"},
		{field: "n", value: "1"},
		{field: "n", value: "2", objection: "n"},
		{field: "unheard_of", value: "null"},
		{field: "unheard_of", value: "0", objection: "unheard_of"},
		{field: "my secret plan", value: "0", objection: "one of the fields"},
	} {
		r := &Request{Turns: []Turn{{User, []Part{words("hi")}}}}
		r.Take(from, tt.field, Raw(tt.value))
		r.Prepare(to)
		objection := ""
		if o := r.Objection(); o != nil {
			objection = o.What
		}
		got := []string{strings.Join(r.Dropped(), ","), objection, string(r.Values[Temperature]), string(r.Values[TopK])}
		if want := []string{tt.dropped, tt.objection, tt.temperature, ""}; !slices.Equal(got, want) {
			t.Errorf("%s: %s: got %q, want %q", tt.field, tt.value, got, want)
		}
	}
}

func TestEffortsAndBudgetsMapToTheirNearest(t *testing.T) {
	for budget, want := range map[int]Effort{0: "", 100: Minimal, 1024: Low, 5000: Medium, 20_000: High, 1e6: XHigh} {
		if got := (&Request{Budget: budget}).NearestEffort(); got != want {
			t.Errorf("a budget of %d is %q, want %q", budget, got, want)
		}
	}
	if got := (&Request{Effort: Medium}).NearestBudget(); got != 8192 {
		t.Errorf("medium is %d", got)
	}
}

func TestWriterKeepsAnEventOnOneLine(t *testing.T) {
	var w Writer
	w.Event("name")
	w.String("text", "a\n\"b\"")
	w.Array("list")
	w.Raw("", Raw("{\n \"z\": 1,\r\n \"a\": 2}"))
	w.Raw("", nil)
	w.Int("", 3)
	w.EndArray()
	w.EndEvent()
	const want = "event: name\n" + `data: {"text":"a\n\"b\"","list":[{"z":1,"a":2},3]}` + "\n\n"
	if string(w.B) != want {
		t.Errorf("got %q", w.B)
	}
}
