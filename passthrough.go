package weir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/wire/named"
)

// This file is about requests that are not model calls, which pass through. Some name a listed model or
// route, as one for speech does. Those go to that model's provider under its real name.

// naming is what Weir has read of a request in search of such a name.
type naming struct {
	places *named.Request
	asked  string // the listed name, or empty if it has none

	read bool   // head has been taken from the request's body
	head []byte // the body or, with an overflow, its start
	// overflow is the limit that stopped the reading, or nil. The rest is still in the request's body.
	overflow *failure
}

// readName looks for a listed name. What it reads of the body counts towards the total until releaseBody.
func (in *inbound) readName(t *Transport, cat *catalog) *failure {
	req := in.request
	followsRedirect := req.Response != nil
	if !cat.listsNames() || in.signed || followsRedirect {
		return nil
	}
	places := named.FromURL(req)
	if in.hasHost() && !places.Inference {
		return nil // It is about the account at its own URL, where its files and jobs are.
	}
	n := &naming{places: places}
	in.naming = n

	if in.hasBody() && !in.isCompressed() && places.MayNameInBody() {
		head, err := buffer.ReadHead(in.room.Reader(req.Body), req.ContentLength, cat.maxBody)
		switch {
		case errors.Is(err, buffer.ErrTooLong), errors.Is(err, buffer.ErrNoRoom):
			n.overflow = cat.unreadBody(err)
		case err != nil:
			return cat.unreadBody(err)
		}
		n.read = true
		n.head = head
		places.ReadBody(head, err == nil)
		in.uploadTime = t.clock.Now().Sub(in.arrived)
	}
	n.asked = places.Model(func(name string) bool {
		_, key := cat.routeFor(name)
		// A name that only has a listed prefix is the caller's own text, and may become part of a path.
		return key != wildcard && (key == name || !strings.Contains(name, ".."))
	})
	return nil
}

// findOther gives a request that is not a model call its candidates.
func (r *routing) findOther(t *Transport, cat *catalog, in *inbound, client *client) *failure {
	if f := in.readName(t, cat); f != nil {
		return f
	}
	n := in.naming
	if n == nil {
		return r.findPassThrough(cat, in, client)
	}
	if n.asked != "" {
		return r.findNamed(cat, in, client)
	}
	nameMayFollow := n.overflow != nil && n.places.Inference && !n.places.HasName() && !in.hasHost()
	if !nameMayFollow {
		return r.findPassThrough(cat, in, client)
	}
	// What was meant for one provider must not go to another for want of reading on.
	if !cat.allModelsAt(cat.defaultProvider(in.facts.API)) || r.findPassThrough(cat, in, client) != nil {
		return n.overflow
	}
	return nil
}

// findPassThrough gives its one candidate to a request that is not a model call and has no listed name.
func (r *routing) findPassThrough(cat *catalog, in *inbound, client *client) *failure {
	req := in.request
	var p *provider
	if in.hasHost() {
		p = cat.direct.home
	} else if host.IsAPIPath(req.URL.Path) {
		p = cat.defaultProvider(in.facts.API)
	}
	if p == nil {
		message := fmt.Sprintf("%s %q is not a model call, and no single provider stands to take it", req.Method, req.URL.Path)
		return refusal(http.StatusNotFound, errcode.NoPath, message)
	}
	if client.keptToRoutes() || !p.host.Allows(req) {
		const message = "the request is not a model call, and the provider's passthrough or the client's routes do not allow it"
		return refusal(http.StatusForbidden, errcode.Forbidden, message)
	}
	r.candidates = []candidate{{
		state:     eligible,
		lane:      cat.passThrough[p],
		home:      true,
		callerKey: p.host.TakesKeyOf(req, true),
	}}
	return nil
}

// findNamed makes candidates of those models of the named route that may be sent the request.
func (r *routing) findNamed(cat *catalog, in *inbound, client *client) *failure {
	n := in.naming
	route, key := cat.routeFor(n.asked)
	if !client.mayAsk(key) {
		return client.notItsRoute()
	}
	if len(route.models) == 0 {
		return allDisabled(n.asked)
	}
	for _, m := range route.models {
		p := m.provider
		// Nothing translates such a request, and what is in one account is not in another.
		fits := p == route.home || n.places.Inference && p.settings.API == route.home.settings.API
		if !fits || !m.isOpenTo(in, client) {
			continue
		}
		home := p == route.home
		r.candidates = append(r.candidates, candidate{
			state:     eligible,
			lane:      m.passThroughFor(n.asked),
			home:      home,
			callerKey: p.host.TakesKeyOf(in.request, home),
		})
	}
	switch {
	case len(r.candidates) > 0:
		return nil
	case n.overflow != nil && n.places.Inference:
		return n.overflow
	}
	message := fmt.Sprintf("the request names %q but is not a model call, "+
		"and the provider's passthrough or the client's routes do not allow it", n.asked)
	return refusal(http.StatusForbidden, errcode.Forbidden, message)
}

// isOpenTo reports whether a request that names m, and is not a model call, may go to its provider.
// Listing a model opens the paths that only use it. Nothing counts what those cost, so where there is a
// budget to get around, they need the provider's passthrough as all other paths do.
func (m *model) isOpenTo(in *inbound, client *client) bool {
	if in.hasHost() {
		return true // The caller is the program that holds the keys.
	}
	places := in.naming.places
	if m.provider.host.Direct() || client.keptToRoutes() && !places.OnlyUsesModel() {
		return false
	}
	evadesBudget := client.hasBudget() && (m.isPriced(laneKey{model: in.naming.asked}) || !client.Budget.AllowUnpriced)
	isOpened := places.OnlyUsesModel() && !m.provider.host.OnlyTakesModelCalls()
	return isOpened && !evadesBudget || m.provider.host.Allows(in.request)
}

// allModelsAt reports whether p is the provider of every model.
func (cat *catalog) allModelsAt(p *provider) bool {
	for _, m := range cat.models {
		if m.provider != p {
			return false
		}
	}
	return true
}

// sendReadBody gives out the body that readName has read, with the name that the attempt's model has.
func (a *attempt) sendReadBody(out *http.Request) {
	in := &a.call.in
	n := in.naming
	pieces := [][]byte{n.head}
	if n.asked != "" {
		pieces = n.places.RenameBody(n.head, n.asked, a.lane().target.Model)
	}
	delete(out.Header, "Content-Length")
	if n.overflow == nil {
		a.exchange.SetBody(out, pieces)
		return
	}

	var readers []io.Reader
	growth := -len(n.head)
	for _, piece := range pieces {
		readers = append(readers, bytes.NewReader(piece))
		growth += len(piece)
	}
	rest := in.request.Body
	out.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(append(readers, rest)...), rest}
	out.GetBody = nil
	if out.ContentLength > 0 {
		out.ContentLength += int64(growth)
	}
	in.bodyTaken = true
}

// givePassThroughLane gives a listed model its lane for these requests. old may be nil.
func (b *catalogBuilder) givePassThroughLane(m, old *model) {
	var oldLane *lane
	if old != nil {
		oldLane = old.passThrough
	}
	l := b.transport.newPassThroughLane(m.provider, m, oldLane)
	l.key.model = m.name
	l.target.Model = cmp.Or(m.Name, m.name)
	m.passThrough = l
}

// passThroughFor returns m's lane for such a request. Under a prefix, it has the name that was asked for.
func (m *model) passThroughFor(asked string) *lane {
	if !m.isPrefix() {
		return m.passThrough
	}
	l := *m.passThrough
	l.key.model = asked
	l.target.Model = cmp.Or(m.Name, asked)
	return &l
}

// named returns where the request has a listed name, or nil if it has none or is a model call.
func (in *inbound) named() *named.Request {
	if in.naming == nil || in.naming.asked == "" {
		return nil
	}
	return in.naming.places
}

// readForName reports whether readName has taken any of the body.
func (in *inbound) readForName() bool { return in.naming != nil && in.naming.read }

// canResendBody reports whether the body of a request that is not a model call can be had again.
func (in *inbound) canResendBody() bool {
	if in.readForName() {
		return in.naming.overflow == nil
	}
	return !in.hasBody() || in.request.GetBody != nil
}
