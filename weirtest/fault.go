package weirtest

import (
	"cmp"
	"io"
	"net/http"
	"time"
)

// Fault is one way for a call to go wrong. The zero Fault is none.
//
// [Status], [NoCredit], [Drop] and [BlackHole] strike before the quota and
// spend none of it. The rest strike a call that the quota let through.
//
// A fault "after n" strikes when piece n+1 is due, a piece being one token. If
// the answer is too short for that, it strikes before the closing events. An
// unstreamed reply is sent at the same moment: a cut leaves half of its JSON.
type Fault struct {
	kind    faultKind
	after   int
	every   time.Duration
	problem problem
	header  http.Header
}

type faultKind int

const (
	none faultKind = iota
	status
	drop
	blackHole
	drip
	noDone
	errorEvent // this and those below break a reply that has begun
	reset
	tear
	cut
	stall
)

func (f Fault) breaks() bool { return f.kind >= errorEvent }

// ending returns what the reader of a broken reply meets last.
func (f Fault) ending() error {
	if f.kind == reset {
		return errReset
	}
	return io.EOF
}

// Status answers at once with an HTTP status and an error body.
func Status(code int) Fault {
	e := problem{status: code, message: cmp.Or(http.StatusText(code), "Error") + " (simulated)."}
	if code == http.StatusTooManyRequests {
		e.code = codeRateLimit
	}
	return Fault{kind: status, problem: e}
}

// NoCredit answers with the 429 that waiting does not cure.
func NoCredit() Fault {
	return Status(http.StatusTooManyRequests).WithError(codeNoCredit, "You exceeded your current quota. Check your plan and billing details.")
}

// Drop closes the connection before any headers.
func Drop() Fault { return Fault{kind: drop} }

// BlackHole takes the request and sends nothing. The call is in flight until the caller leaves.
func BlackHole() Fault { return Fault{kind: blackHole} }

// ErrorAfter reports a server error inside a 200, after n pieces.
func ErrorAfter(n int) Fault {
	return Fault{kind: errorEvent, after: n, problem: problem{status: http.StatusInternalServerError, code: "server_error", message: "The server failed while answering (simulated)."}}
}

// ResetAfter drops the connection after n pieces, so that reading fails.
func ResetAfter(n int) Fault { return Fault{kind: reset, after: n} }

// TearAfter sends n pieces and half of the next event, then ends the body as if all were well.
func TearAfter(n int) Fault { return Fault{kind: tear, after: n} }

// EndAfter sends n pieces, then ends the body as if all were well.
func EndAfter(n int) Fault { return Fault{kind: cut, after: n} }

// StallAfter sends n pieces and no more, until the caller leaves. Unless keepAlive
// is zero it sends a comment or a ping that often, or a blank line if the reply is not streamed.
func StallAfter(n int, keepAlive time.Duration) Fault {
	return Fault{kind: stall, after: n, every: keepAlive}
}

// Drip sends the first token on time, and the rest of a whole answer so far apart.
func Drip(every time.Duration) Fault { return Fault{kind: drip, every: every} }

// NoDone leaves [DONE] or message_stop off a stream that is otherwise whole.
func NoDone() Fault { return Fault{kind: noDone} }

// WithError returns f with another code and message in the error that it reports, if any.
func (f Fault) WithError(code, message string) Fault {
	f.problem.code, f.problem.message = code, message
	return f
}

// WithHeader returns f with a header, such as Retry-After, set on its reply.
func (f Fault) WithHeader(name, value string) Fault {
	if f.header = f.header.Clone(); f.header == nil {
		f.header = http.Header{}
	}
	f.header.Set(name, value)
	return f
}

func (f Fault) isZero() bool { return f.kind == none && f.header == nil }
