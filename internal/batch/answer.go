package batch

import (
	"cmp"
	"strings"

	"github.com/weir/weir/internal/sheet"
	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/ir"
)

// outcome is the two cells that the table adds to a row. The problem is empty only if the answer is whole.
type outcome struct{ answer, problem string }

// outcomeOf reads the result of a chat request.
func outcomeOf(r *result) outcome {
	if r.Error != nil {
		return outcome{problem: r.Error.Code + ": " + cmp.Or(r.Error.Message, "the row failed")}
	}
	if r.Response == nil {
		return outcome{problem: "the result has no reply"}
	}
	reply, err := chat.Format{}.DecodeReply(r.Response.Body)
	if err != nil {
		return outcome{problem: "the reply cannot be read: " + err.Error()}
	}
	words := textOf(reply, ir.Words)
	refusal := textOf(reply, ir.Refusal)
	switch {
	case refusal != "" || reply.Finish == ir.Blocked:
		return outcome{problem: "refused: " + cmp.Or(refusal, words, "the model or a filter gave no reason")}
	case reply.Finish == ir.Capped:
		return outcome{answer: strings.TrimPrefix(words+sheet.CutMark, " "), problem: "the answer was cut at the model's length limit (max_tokens)"}
	case strings.TrimSpace(words) == "":
		return outcome{problem: "the model answered with no text"}
	}
	return outcome{answer: words}
}

func textOf(reply ir.Reply, kind ir.Kind) string {
	var text ir.Text
	for _, part := range reply.Parts {
		if part.Kind == kind {
			text = append(text, part.Text...)
		}
	}
	return text.String()
}

// fitted returns the outcome as a spreadsheet can hold it.
func (o outcome) fitted() outcome {
	answer, whole := sheet.Fit(o.answer)
	problem, _ := sheet.Fit(o.problem)
	if !whole {
		problem = cmp.Or(problem, "the answer is too long for a cell; the output has all of it")
	}
	return outcome{answer, problem}
}
