package format

import (
	"bytes"
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/frame"
)

// doneMarker is the data of the event with which many servers end a stream.
const doneMarker = "[DONE]"

// The names of events that mean the same in every format.
const (
	errorEvent = "error"
	pingEvent  = "ping"
)

// Judge follows one streamed reply, an event at a time, and knows at each point whether the answer
// would be whole if the stream ended there. Once an event has failed, the stream has, whatever follows.
//
// A Judge keeps none of the events, nor the request's body. It is not safe for concurrent use.
type Judge struct {
	Answer
	// Fault is set once Next has returned Failure.
	Fault fault.Fault

	format   Format
	header   http.Header
	rules    []fault.Rule
	progress Progress
	// event is the event that is being judged, and is zero between events. It is here because a Judge
	// is on the heap already, so its address can go to the format at no cost.
	event Payload
}

// NewJudge starts following the reply to r, whose header is h.
func (r *Request) NewJudge(h http.Header, rules []fault.Rule) Judge {
	return Judge{
		format:   r.Format,
		header:   h,
		rules:    rules,
		progress: Progress{Choices: max(r.Choices, 1), Background: r.Background},
	}
}

// Next takes note of an event and says what it is.
func (j *Judge) Next(ev frame.Event, now time.Time) EventKind {
	data := bytes.TrimSpace(ev.Data)
	switch {
	case j.failed():
		return Failure // Not even [DONE] mends a stream, for vLLM sends it after its errors.
	case len(data) == 0 && ev.Other != nil:
		return j.judgeStray(ev.Other, now)
	case string(data) == doneMarker:
		return j.judgeDone()
	case len(data) == 0 && string(ev.Name) != errorEvent:
		return Filler
	}

	kind := j.judgeData(ev.Name, data, now)
	j.event = Payload{}
	return kind
}

// judgeData judges an event whose data should be JSON.
func (j *Judge) judgeData(name, data []byte, now time.Time) EventKind {
	p := &j.event
	err := j.format.ReadEvent(p, data, j.Usage)
	if j.ID == "" {
		j.ID = string(p.ID)
	}
	if len(p.Resume) > 0 {
		j.Resume = string(p.Resume)
	}
	if err == nil {
		j.Usage.Update(p.Usage)
		j.Billing.Update(p.Billing)
	}
	switch {
	case err == nil && p.Problem != nil:
		return j.failWith(p.Problem, now)
	case string(name) == errorEvent:
		return j.failWith(data, now)
	case string(name) == pingEvent:
		return Filler // The data of a ping need not be JSON.
	case err != nil:
		return j.fail(fault.Broken("The provider sent an event that is cut short or is not JSON: " + err.Error() + "."))
	}

	if p.Type == nil {
		p.Type = name
	}
	kind := j.format.JudgeEvent(p, &j.progress, &j.Answer)
	if kind == Failure || p.Flaw != "" {
		return j.fail(fault.Broken(cmp.Or(p.Flaw, fault.NoReason)))
	}
	return kind
}

// Complete reports whether the answer would be whole if the stream ended here.
func (j *Judge) Complete() bool { return j.progress.Complete && !j.progress.Failing && !j.failed() }

// Cut returns the fault of a stream that ended before it was Complete.
func (j *Judge) Cut() fault.Fault {
	switch {
	case j.failed():
		return j.Fault
	case j.progress.Failing:
		return fault.Broken(fault.NoReason)
	}
	return fault.New(fault.Transient, http.StatusBadGateway)
}

// judgeDone judges [DONE], which is a sound end only to an answer that is whole.
func (j *Judge) judgeDone() EventKind {
	if j.progress.Failing {
		return j.fail(j.Cut())
	}
	begun := j.progress.Begun || j.progress.Finished.Any()
	if begun && j.format.Traits().DoneCompletes {
		j.progress.Complete = true
	}
	if !j.progress.Complete {
		return j.fail(fault.Broken("The provider ended the stream without a whole answer."))
	}
	return End
}

// judgeStray judges a block that is not an event. Some servers send an error as bare JSON, and older
// llama.cpp as a field named "error". Anything else is ignored, as the standard says.
func (j *Judge) judgeStray(block []byte, now time.Time) EventKind {
	text, isErrorField := bytes.CutPrefix(block, []byte("error:"))
	if isErrorField || j.format.IsBareError(text) {
		return j.failWith(text, now)
	}
	return Filler
}

func (j *Judge) failed() bool { return j.Fault.Verdict != "" }

func (j *Judge) fail(f fault.Fault) EventKind {
	j.Fault = f
	return Failure
}

// failWith fails the stream with an error of the provider's.
func (j *Judge) failWith(problem []byte, now time.Time) EventKind {
	return j.fail(fault.JudgeInBand(problem, j.header, now, j.rules))
}
