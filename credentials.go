package weir

import (
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire/fault"
)

// This file is the loop's part in credentials that change: a cloud's, and a key in a file.

// adapters names the package that makes each cloud's Credentials.
var adapters = map[Cloud]string{Bedrock: "weiraws", Vertex: "weirgcp", Azure: "weirazure"}

// giveCredentials gives a new provider's host those that change, if it has any. old is the provider that
// had its name before, or nil.
func (p *provider) giveCredentials(old *provider) error {
	s := &p.settings
	switch {
	case s.APIKeyFile != "":
		if old != nil && old.settings.APIKeyFile == s.APIKeyFile && reflect.DeepEqual(old.settings.forHost(), s.forHost()) {
			p.host = old.host // It has the last good key, in case the file holds none just now.
			return nil
		}
		if err := p.host.UseKeyFile(s.APIKeyFile); err != nil {
			return &ConfigError{Path: []string{"providers", p.name, "api_key_file"}, Problem: err.Error()}
		}
	case s.Credentials != nil:
		p.host.UseCredentials(s.Credentials)
	case s.Cloud != "" && s.APIKey == "":
		problem := fmt.Sprintf("needs a key, or Credentials: %s.Credentials()", adapters[s.Cloud])
		return &ConfigError{Path: []string{"providers", p.name, "cloud"}, Problem: problem}
	}
	return nil
}

// authorize puts the provider's current credentials in the request, unless they are fixed and there already.
func (a *attempt) authorize() *failure {
	h := a.provider().host
	if !h.HasChangingCredentials() {
		return nil
	}
	if in := &a.call.in; in.followsRedirect() && !in.facts.IsModelCall() {
		return nil // No key follows the redirect of a download.
	}
	proof, err := h.Authorize(a.request, &a.facts().Endpoint, a.exchange.Body())
	if err == nil {
		a.proof = &proof
		return nil
	}
	if a.request.Body != nil {
		a.request.Body.Close() // Sending it would have done that.
	}
	f := a.noCredentials(err)
	f.unsent = true
	return f
}

// noCredentials is the failure of an attempt for which no credentials could be had. It says nothing of
// the model, or of what other replicas can get.
func (a *attempt) noCredentials(err error) *failure {
	if a.call.in.ctx.Err() != nil {
		return abandoned(causeCallerLeft)
	}
	if expiry, ok := a.exchange.Expired(); ok && expiry.Timeout == watchdog.Deadline {
		return timedOut(expiry)
	}
	message := fmt.Sprintf("no credentials for provider %q: %v", a.provider().name, err)
	return newFailure(fault.Transient, fault.OfReplica, http.StatusBadGateway, errcode.Credentials, message)
}

// renewAfter acts on a provider's failure that newer credentials may cure. It returns the failure that
// takes its place, or nil if the first one stands.
func (a *attempt) renewAfter(refusal *fault.Fault) *failure {
	if a.proof == nil || !a.mayRenew || refusal.Refused != fault.RefusedKey {
		return nil
	}
	// A file is cheap to read, but a token is not thrown away for what may be a refusal of one prompt.
	if isToken := a.proof.Grant.Key == ""; isToken && refusal.Doubt != 0 {
		return nil
	}
	renewed, err := a.provider().host.Renew(a.ctx, *a.proof)
	if err != nil {
		return a.noCredentials(err)
	}
	if !renewed {
		return nil
	}
	message := fmt.Sprintf("provider %q refused credentials that have since been replaced", a.provider().name)
	f := newFailure(fault.Transient, fault.OfReplica, http.StatusBadGateway, errcode.Credentials, message)
	f.Outdated = true
	return f
}

// hideSignature keeps the attempt's signature, if it has one, out of an error that echoes it.
func (a *attempt) hideSignature(text []byte) []byte {
	if a.proof == nil {
		return text
	}
	return a.proof.Signature.FromError(text)
}

// noteReply takes the secrets out of a reply's header, and notes whether the credentials were accepted.
func (a *attempt) noteReply(resp *http.Response) {
	a.provider().host.Secrets().FromHeader(resp.Header)
	if a.proof == nil {
		return
	}
	a.proof.Signature.FromHeader(resp.Header)
	if resp.StatusCode < http.StatusBadRequest {
		a.proof.Grant.Accept()
	}
}

// noteParked keeps why the lane is parked, and under which credentials. proof is nil if another replica
// has parked it, or if they never change.
func (l *lane) noteParked(why *failure, proof *host.Proof) {
	l.parkedBy.Store(why)
	key := l.model.provider.host.FileKey()
	if key != nil && proof != nil {
		key = proof.Grant
	}
	l.parkedKey.Store(key)
}

// unparkForNewKey puts k back in service if its provider's file has another key than it was parked under.
func (c *call) unparkForNewKey(now time.Time, k *candidate) {
	l := k.lane
	parked := l.parkedKey.Load()
	if parked == nil || parked == l.model.provider.host.FileKey() {
		return
	}
	change := l.breaker.Unpark(now)
	l.parkedKey.CompareAndSwap(parked, nil)
	c.announce(now, k, nil, change)
}
