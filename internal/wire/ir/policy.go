package ir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
)

// Fate is what becomes of a field in a translation.
type Fate uint8

// The fates.
const (
	Skips   Fate = iota // The answer would not be what was asked for without it, so the model is skipped.
	Carried             // It is carried over, or mapped to its nearest equal.
	Dropped             // It is a hint that leaves the task the same, so it is left out and named.
)

// Setting is a part of the neutral form that some formats lack. The zero Setting is one that all have.
type Setting uint8

// The settings.
const (
	Temperature Setting = iota + 1
	TopP
	TopK
	Seed
	FrequencyPenalty
	PresencePenalty
	Stop
	EndUser
	Reasoning  // Request.Effort and Request.Budget
	SingleCall // Choice.Single
	CacheMarks // Part.Cache and Tool.Cache
	numSettings
)

// Sampling lists the settings that only steer the choice of words.
func Sampling() []Setting {
	return []Setting{Temperature, TopP, TopK, Seed, FrequencyPenalty, PresencePenalty}
}

// Policy is one format's part of the table of fields. The fate of a caller's field on the way to a model is
// that of its row in the caller's Policy, unless it is carried into a setting that the model's Policy lacks.
type Policy struct {
	// Name is the format's, as errors and the manual give it.
	Name string
	// Fields are those of the format's requests. One that is not listed skips the model.
	Fields []Field
	// Lacks gives the fate of each setting that the format cannot say.
	Lacks map[Setting]Fate
	// Headers are the format's own that ask for something. They are dropped and named.
	Headers []string
}

// Field is a row of a Policy.
type Field struct {
	// Name is the field's path, such as "text.verbosity". It may be followed by ": " and a value or a type.
	Name    string
	Fate    Fate
	Setting Setting // into which it is carried
	// Default is the JSON of a value at which the field changes nothing, and so is ignored.
	Default string
}

// FateOf returns what becomes of another format's field on the way to a model of this one.
func (p *Policy) FateOf(f Field) Fate {
	if fate, lacks := p.Lacks[f.Setting]; lacks && f.Fate == Carried {
		return fate
	}
	return f.Fate
}

// Objection is why a model cannot serve a request faithfully. It quotes nothing but the names of fields.
type Objection struct {
	What string
	// Resend, if not nil, is an error on which the caller's SDK sends the request again in a form that any
	// model can serve.
	Resend *ErrorReply
}

func (o *Objection) Error() string { return "a translation cannot keep " + o.What }

// verdicts is what has been decided about a request's fields.
type verdicts struct {
	fields    [numSettings]string // the caller's name for each setting that it has given
	dropped   []string
	objection *Objection // the first
}

// maxDropped bounds the names in a header.
const maxDropped = 32

// Take applies a field's row of the caller's policy, and reports whether the decoder should read the field.
// value is its JSON, or nil for a row that stands for a kind of thing. A setting that is one value is
// stored, so nothing is left to read unless that must be converted.
func (r *Request) Take(p *Policy, name string, value Raw) bool {
	var field Field
	if i := slices.IndexFunc(p.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		field = p.Fields[i]
	}
	switch {
	case string(value) == "null", field.Default != "" && sameValue(value, field.Default):
	case field.Fate == Skips:
		r.Object(safeName(name))
	case field.Fate == Dropped:
		r.Drop(name)
	default:
		if field.Setting != 0 {
			r.fields[field.Setting] = cmp.Or(r.fields[field.Setting], name)
			r.Values[field.Setting] = value
		}
		return true
	}
	return false
}

func sameValue(value Raw, want string) bool {
	if a, err := strconv.ParseFloat(string(value), 64); err == nil {
		b, err := strconv.ParseFloat(want, 64)
		return err == nil && a == b
	}
	var compact bytes.Buffer
	return json.Compact(&compact, value) == nil && compact.String() == want
}

var plainName = regexp.MustCompile(`^[\w.\-]{1,80}(: [\w.\-/]{1,40})?$`)

// safeName returns a name from the request, unless it could be part of a prompt. Errors get logged.
func safeName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "one of the fields"
}

// Drop notes that a field has been left out. The name must not come from the request.
func (r *Request) Drop(field string) {
	if field != "" && len(r.dropped) < maxDropped && !slices.Contains(r.dropped, field) {
		r.dropped = append(r.dropped, field)
	}
}

// Object notes something that cannot be translated. what must not quote the request. The rest of the
// request need not make sense after that, since it will not be sent.
func (r *Request) Object(what string) { r.ObjectWith(&Objection{What: what}) }

// ObjectWith is Object for an objection that has more to it. One that the caller can mend comes first.
func (r *Request) ObjectWith(o *Objection) {
	if r.objection == nil || o.Resend != nil {
		r.objection = o
	}
}

// Has reports whether the caller has given a setting, and it has not been dropped.
func (r *Request) Has(s Setting) bool { return r.fields[s] != "" }

// FieldOf returns the caller's name for a setting that it has given.
func (r *Request) FieldOf(s Setting) string { return r.fields[s] }

// DropSetting leaves out a setting, and names it if the caller has given it. An encoder that lacks
// CacheMarks just ignores them.
func (r *Request) DropSetting(s Setting) {
	r.Drop(r.fields[s])
	r.fields[s] = ""
	r.Values[s] = nil
	switch s {
	case Reasoning:
		r.Effort = ""
		r.Budget = 0
	case SingleCall:
		r.Choice.Single = false
	}
}

// Dropped names the fields that have been left out.
func (r *Request) Dropped() []string { return r.dropped }

// Objection returns why the request cannot be translated, or nil.
func (r *Request) Objection() *Objection { return r.objection }

// applyLacks gives the settings that the model's format lacks their fates.
func (r *Request) applyLacks(p *Policy) {
	for s := range numSettings {
		fate, lacks := p.Lacks[s]
		switch {
		case !lacks || !r.Has(s):
		case fate == Dropped:
			r.DropSetting(s)
		default:
			r.Object(r.FieldOf(s))
		}
	}
}
