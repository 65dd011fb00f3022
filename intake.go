package weir

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/sdk"
)

// The headers by which a caller sets the options of a call.
const (
	headerPriority = "X-Weir-Priority"
	headerDeadline = "X-Weir-Deadline"
	headerAffinity = "X-Weir-Affinity"
)

// maxModelName bounds a name that goes into maps, headers and logs.
const maxModelName = 256

// inbound is the caller's request, and the facts that Weir has read from it. The request itself is never
// changed. The facts are fixed before the first attempt, except that the body is let go at commit.
type inbound struct {
	ctx     context.Context
	request *http.Request
	id      string
	arrived time.Time

	options  callOptions
	steering *hooks.Steering // nil but for the calls of a bulk job
	key      string          // the caller's credential, if any
	signed   bool            // a signature covers the request, so it goes to its own URL unchanged

	facts     format.Request // only the Endpoint, unless it is a model call
	room      buffer.Claim   // for the body
	bodyTaken bool           // Weir has read the request's body or handed it on, so it will be closed

	bodyReaders int // the attempts that have been given the body of a model call

	naming     *naming       // nil unless it is not a model call, and has been searched for a name
	uploadTime time.Duration // that the search waited for the body, which the deadline does not count
}

// receive fills in what can be known of a request before its body has been read.
func (in *inbound) receive(req *http.Request, now time.Time) {
	in.ctx = req.Context()
	in.request = req
	in.id = newRequestID()
	in.arrived = now
	in.options = optionsOf(in.ctx)
	in.steering = hooks.SteeringOf(in.ctx)
	in.key = host.CallerKey(req)
	in.facts.Endpoint = wire.Identify(req)
	in.signed = in.hasHost() && host.Signed(req.Header)
	// Weir cannot read a compressed body, so it goes where it would without Weir. A client's call is
	// refused instead, since it would escape that client's limits and budget.
	if in.isCompressed() && in.hasHost() && in.options.client == "" {
		in.facts.Endpoint = format.PassThrough(in.facts.Format)
	}
}

func newRequestID() string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

// hasHost reports whether the request's URL says where it should go, as it does under an SDK and does
// not in the gateway.
func (in *inbound) hasHost() bool { return in.request.URL.Host != "" }

func (in *inbound) hasBody() bool { return in.request.Body != nil && in.request.Body != http.NoBody }

func (in *inbound) isCompressed() bool {
	encoding := headers.First(in.request.Header, "Content-Encoding")
	return encoding != "" && !strings.EqualFold(encoding, "identity")
}

// readOptions adds what the headers ask for to what the context does. Where they differ, the context
// wins, and of two deadlines the shorter.
func (in *inbound) readOptions() *failure {
	header := in.request.Header
	options := &in.options
	if text := headers.First(header, headerDeadline); text != "" {
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			return invalid(headerDeadline + " must be a positive duration with a unit, such as 30s")
		}
		options.deadline = shorter(options.deadline, d)
	}
	options.affinity = cmp.Or(options.affinity, headers.First(header, headerAffinity))
	options.priority = cmp.Or(options.priority, Priority(strings.ToLower(headers.First(header, headerPriority))), Normal)
	if _, known := classes[options.priority]; !known {
		return invalid(headerPriority + " must be high, normal or low")
	}
	return nil
}

// readBody reads the facts of a model call. The body holds its room until releaseBody.
func (in *inbound) readBody(cat *catalog, buffers *buffer.Pool) *failure {
	req := in.request
	if req.Body == nil {
		return invalid("the request has no body")
	}
	in.bodyTaken = true
	defer req.Body.Close()
	if in.isCompressed() {
		const message = "a compressed request body cannot be routed or counted; send it uncompressed"
		return refusal(http.StatusUnsupportedMediaType, errcode.Invalid, message)
	}

	body, err := buffers.ReadAll(in.room.Reader(req.Body), req.ContentLength, cat.maxBody)
	if err != nil {
		return cat.unreadBody(err)
	}

	facts := &in.facts
	if err := facts.ReadBody(body); err != nil {
		return invalid(err.Error())
	}
	if len(facts.Model) > maxModelName {
		return invalid(fmt.Sprintf("the model's name is over the limit of %d bytes", maxModelName))
	}
	if facts.Stream {
		hooks.StreamAsked(in.ctx)
	}
	return nil
}

// unreadBody returns the refusal of a request whose body could not be read to its end.
func (cat *catalog) unreadBody(err error) *failure {
	switch {
	case errors.Is(err, buffer.ErrTooLong):
		message := fmt.Sprintf("the request body is over the limit of %d bytes (max_body)", cat.maxBody)
		return refusal(http.StatusRequestEntityTooLarge, errcode.TooLarge, message)
	case errors.Is(err, buffer.ErrNoRoom):
		return outOfMemory(cat.maxBuffered)
	}
	return invalid("the request body could not be read: " + err.Error())
}

// releaseBody lets go of the request's body, once nothing more will be sent. It may be called again.
func (in *inbound) releaseBody() {
	in.facts.Body = nil
	if in.naming != nil {
		in.naming.head = nil
	}
	in.room.Release()
	if !in.bodyTaken && in.request.Body != nil {
		in.bodyTaken = true
		in.request.Body.Close() // A RoundTripper must, even if it fails.
	}
}

// forever stands for no limit, and is short enough to add to a time.
const forever = 100 * 365 * 24 * time.Hour

// An SDK should get Weir's account of what went wrong before it gives up by itself, so Weir's deadline
// comes sooner than the SDK's timeout: by a fiftieth, and by a second at most.
const (
	announcedMarginDivisor = 50
	maxAnnouncedMargin     = time.Second
)

// deadline is how long a call may take to reach its first content.
type deadline struct {
	// own is Weir's deadline, at which it ends an attempt.
	own time.Time
	// horizon is that or the context's deadline, whichever is sooner. No wait may outlast it.
	horizon time.Time
	// announced says that own comes from the timeout that the caller's SDK announced.
	announced bool
}

// deadline returns the shortest of the configured deadline, the caller's, and its SDK's timeout.
func (in *inbound) deadline(configured time.Duration) deadline {
	announced := sdk.AnnouncedTimeout(in.request.Header)
	announced -= min(announced/announcedMarginDivisor, maxAnnouncedMargin)
	length := shorter(shorter(configured, in.options.deadline), announced)
	length = cmp.Or(length, forever)

	d := deadline{announced: length == announced}
	d.set(in.ctx, in.arrived.Add(in.uploadTime+length))
	return d
}

func (d *deadline) set(ctx context.Context, own time.Time) {
	d.own = own
	d.horizon = own
	if theirs, ok := ctx.Deadline(); ok && theirs.Before(own) {
		d.horizon = theirs
	}
}

// left returns the time until the horizon, which is not positive once that has come.
func (d *deadline) left(now time.Time) time.Duration { return d.horizon.Sub(now) }

// followsRedirect reports whether a client above Weir has made the request from a redirect.
func (in *inbound) followsRedirect() bool { return in.request.Response != nil }
