package weirtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"syscall"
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
	kind   faultKind
	after  int           // the pieces that are sent before a reply is broken
	every  time.Duration // the time between a drip's tokens, or between a stall's keep-alives
	report apiError      // what a faultStatus or a faultError reports
	header http.Header   // never changed once set, because copies of the Fault share it
}

// faultKind says which function made a Fault.
type faultKind int

const (
	faultNone faultKind = iota

	// These strike before the quota.
	faultStatus
	faultDrop
	faultBlackHole

	// These still deliver the whole answer.
	faultDrip
	faultNoDone

	// These break a reply that has begun.
	faultError
	faultReset
	faultTear
	faultEnd
	faultStall
	faultCorrupt
	faultOversize
)

// errReset is how a dropped connection looks in memory.
var errReset = fmt.Errorf("weirtest: %w", syscall.ECONNRESET)

// Status answers at once with an HTTP status and an error body.
func Status(code int) Fault {
	report := apiError{status: code, message: cmp.Or(http.StatusText(code), "Error") + " (simulated)."}
	if code == http.StatusTooManyRequests {
		report.code = codeRateLimit
	}
	return Fault{kind: faultStatus, report: report}
}

// NoCredit answers with the 429 that waiting does not cure.
func NoCredit() Fault {
	const message = "You exceeded your current quota. Check your plan and billing details."
	return Status(http.StatusTooManyRequests).WithError(codeNoCredit, message)
}

// Drop closes the connection before any headers.
func Drop() Fault { return Fault{kind: faultDrop} }

// BlackHole takes the request and sends nothing. The call is in flight until the caller leaves.
func BlackHole() Fault { return Fault{kind: faultBlackHole} }

// ErrorAfter reports a server error inside a 200, after n pieces.
func ErrorAfter(n int) Fault {
	report := apiError{
		status:  http.StatusInternalServerError,
		code:    codeServerError,
		message: "The server failed while answering (simulated).",
	}
	return Fault{kind: faultError, after: n, report: report}
}

// ResetAfter drops the connection after n pieces, so that reading fails.
func ResetAfter(n int) Fault { return Fault{kind: faultReset, after: n} }

// TearAfter sends n pieces and half of the next event, then ends the body as if all were well.
func TearAfter(n int) Fault { return Fault{kind: faultTear, after: n} }

// CorruptAfter sends n pieces, a frame with a wrong checksum, and at once the rest of the answer. A
// reply that is not in Bedrock's frames is torn instead, as by [TearAfter].
func CorruptAfter(n int) Fault { return Fault{kind: faultCorrupt, after: n} }

// OversizeAfter sends n pieces and the start of a frame of 1 GiB, and then no more until the caller
// leaves. A reply that is not in Bedrock's frames is torn instead, as by [TearAfter].
func OversizeAfter(n int) Fault { return Fault{kind: faultOversize, after: n} }

// EndAfter sends n pieces, then ends the body as if all were well.
func EndAfter(n int) Fault { return Fault{kind: faultEnd, after: n} }

// StallAfter sends n pieces and no more, until the caller leaves. Unless keepAlive
// is zero it sends a comment or a ping that often, or a blank line if the reply is not streamed.
func StallAfter(n int, keepAlive time.Duration) Fault {
	return Fault{kind: faultStall, after: n, every: keepAlive}
}

// Drip sends the first token on time, and the rest of a whole answer so far apart.
func Drip(every time.Duration) Fault { return Fault{kind: faultDrip, every: every} }

// NoDone leaves [DONE] or message_stop off a stream that is otherwise whole.
func NoDone() Fault { return Fault{kind: faultNoDone} }

// WithError returns f with another code and message in the error that it reports, if any.
func (f Fault) WithError(code, message string) Fault {
	f.report.code = code
	f.report.message = message
	return f
}

// WithHeader returns f with a header, such as Retry-After, set on its reply.
func (f Fault) WithHeader(name, value string) Fault {
	f.header = f.header.Clone()
	if f.header == nil {
		f.header = http.Header{}
	}
	f.header.Set(name, value)
	return f
}

// isZero reports whether f leaves a call alone. A fault that only sets a header does not.
func (f Fault) isZero() bool { return f.kind == faultNone && f.header == nil }

// breaksReply reports whether f lets a reply begin with a 200, and then keeps it from ending whole.
func (f Fault) breaksReply() bool {
	switch f.kind {
	case faultError, faultReset, faultTear, faultEnd, faultStall, faultCorrupt, faultOversize:
		return true
	default:
		return false
	}
}

// withoutFrames returns what f does to a reply that is not in binary frames.
func (f Fault) withoutFrames() Fault {
	if f.kind == faultCorrupt || f.kind == faultOversize {
		f.kind = faultTear
	}
	return f
}

// readError returns what the reader of a broken reply meets after its last byte.
func (f Fault) readError() error {
	if f.kind == faultReset {
		return errReset
	}
	return io.EOF
}
