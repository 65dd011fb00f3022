package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// Params are an operator's changes to the bodies that one model gets. They come after the plan's own edits
// or translation, and the facts of the request are read again after them. Fields are named by their paths.
type Params struct {
	Drop []string
	Set  []Param
	// MaxOutput, if not zero, is the highest output cap, and the cap of a request that has none.
	MaxOutput int
}

// Param is a field and the JSON that it is set to.
type Param struct {
	Field string
	Value []byte
}

var (
	fieldPath = regexp.MustCompile(`^[\w$@:/-]+(\.[\w$@:/-]+)*$`)

	// reservedFields decide where a call goes, what it asks, or in what form its answer comes.
	reservedFields = []string{
		"model", "stream", "background", "messages", "input", "contents", "previous_response_id", "conversation",
	}
)

// CheckParam returns why Params cannot name a field, or nil if they can.
func CheckParam(field string) error {
	if !fieldPath.MatchString(field) {
		return errors.New("must be a field's name, or names with dots between them, as in generationConfig.topK")
	}
	if top, _, _ := strings.Cut(field, "."); slices.Contains(reservedFields, top) {
		return fmt.Errorf("%q cannot be dropped or set, since Weir depends on it", top)
	}
	return nil
}

// capFields are all the places of an output cap. Servers differ in which they heed, so each is lowered.
var capFields = []string{flat.MaxTokens, flat.MaxCompletionTokens, flat.MaxOutputTokens, "generationConfig.maxOutputTokens"}

// thinkingBudgets are the places of a budget for thinking, which is spent out of the output cap.
var thinkingBudgets = []struct {
	field string
	least int // that the API takes
	// section is dropped if the cap is not above least, as the API would refuse the request. It is empty
	// where the API does not mind.
	section string
}{
	{field: "thinking.budget_tokens", least: 1024, section: "thinking"},
	{field: "reasoning.max_tokens", least: 1024, section: "reasoning"},
	{field: "generationConfig.thinkingConfig.thinkingBudget", least: 512},
}

// answerShare is the part of the cap, as one in so many, that a lowered budget leaves for the answer.
const answerShare = 5

// DefaultCap returns the output cap that Plan.Body adds if Plan.Request has none, or zero.
func (t *Target) DefaultCap() int {
	if t.Params != nil {
		return 0 // It has been added before the params were applied.
	}
	return t.MaxTokens
}

// applyParams returns the facts of a body for e once the target's params have changed it, and the fields
// that it has lost.
func (t *Target) applyParams(e format.Endpoint, body []byte) (r format.Request, dropped []string, unfit *Unfit) {
	p := t.Params
	before := splice.Editor{Text: body, EitherCase: e.API == gemini.API}
	after := before
	for _, field := range p.Drop {
		if after.Edit(field, remove) {
			dropped = append(dropped, field)
		}
	}
	// The counting of tokens refuses the settings of an answer.
	if !e.CountsTokens() {
		t.setFields(&e, &after)
	}
	isCapped := p.MaxOutput > 0 && e.HasOutput()
	if isCapped {
		after.Text = lowerCaps(after.Text, p.MaxOutput)
	}

	r, err := e.Read(after.Text)
	if err == nil && isCapped && r.Cap == 0 {
		after.Text = bytes.Join(r.Rewrite(format.Edit{Cap: p.MaxOutput, CapField: cmp.Or(t.CapField, t.Vendor.CapField)}), nil)
		r, err = e.Read(after.Text)
	}
	if err == nil && e.HasOutput() && r.Cap > 0 {
		dropped = append(dropped, fitThinking(&before, &after, r.Cap)...)
		if !bytes.Equal(after.Text, r.Body) {
			r, err = e.Read(after.Text)
		}
	}
	if err != nil {
		return r, nil, &Unfit{Reason: "with its params, " + err.Error()}
	}
	return r, dropped, nil
}

// setFields sets those of the target's params that are not foreign to a body for e.
func (t *Target) setFields(e *format.Endpoint, body *splice.Editor) {
	// Chat has two names for its cap. Servers refuse both together, or differ in which they heed.
	if e.Operation == chat.Operation {
		switch {
		case t.Params.sets(flat.MaxTokens):
			body.Edit(flat.MaxCompletionTokens, remove)
		case t.Params.sets(flat.MaxCompletionTokens):
			body.Edit(flat.MaxTokens, remove)
		}
	}
	for _, param := range t.Params.Set {
		if !t.isForeign(param.Field, e) {
			body.Edit(param.Field, func([]byte) []byte { return param.Value })
		}
	}
}

func (p *Params) sets(field string) bool {
	return slices.ContainsFunc(p.Set, func(param Param) bool { return param.Field == field })
}

// lowerCaps lowers the caps of a body in any spelling, since servers written in Go ignore letter case.
func lowerCaps(body []byte, limit int) []byte {
	editor := splice.Editor{Text: body, EitherCase: true}
	for _, field := range capFields {
		editor.Edit(field, atMost(limit))
	}
	return editor.Text
}

// fitThinking lowers a budget for thinking so that it leaves room for an answer within the cap, and returns
// what it has had to drop. A cap and a budget that are both as they were before are the caller's own matter.
func fitThinking(before, after *splice.Editor, outputCap int) (dropped []string) {
	hasChanged := func(field string) bool { return !bytes.Equal(before.Get(field), after.Get(field)) }
	for _, budget := range thinkingBudgets {
		// A budget of -1 or 0 leaves it to the model, or turns thinking off.
		hasBudget := count(after.Get(budget.field)) > 0
		if !hasBudget || !hasChanged(budget.field) && !slices.ContainsFunc(capFields, hasChanged) {
			continue
		}
		if outputCap <= budget.least && budget.section != "" {
			after.Edit(budget.section, remove)
			dropped = append(dropped, budget.section)
			continue
		}
		after.Edit(budget.field, atMost(max(budget.least, outputCap-outputCap/answerShare)))
	}
	return dropped
}

func remove([]byte) []byte { return nil }

// atMost lowers a count to limit. It also replaces what is no count, such as llama.cpp's -1 for "no limit".
func atMost(limit int) splice.Change {
	return func(value []byte) []byte {
		if value == nil || string(value) == "null" {
			return value
		}
		if n := count(value); n != jsonscan.Absent && n <= limit {
			return value
		}
		return strconv.AppendInt(nil, int64(limit), 10)
	}
}

// count reads a value, which may be nil, as jsonscan's Count does. Any count above MaxCap stays above it.
// It may be in quotes, which Gemini allows.
func count(value []byte) int {
	s := jsonscan.New(bytes.Trim(value, `"`), jsonscan.MaxDepth)
	return s.Count(format.MaxCap + 1)
}
