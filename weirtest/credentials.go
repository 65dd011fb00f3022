package weirtest

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A token is a temporary credential. Its label is its serial number and the time that it expires, so
// the provider keeps none of them.
const tokenLabel = "%d-%d-"

// ExpireTokens ends the life of every token that has been issued, sooner than its holder was told.
func (p *Provider) ExpireTokens() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expiredUpTo = p.stats.Logins
}

// issueToken returns a new token, and counts the login.
func (p *Provider) issueToken(expiry time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Logins++
	return p.issuer.issue(forAccess, fmt.Sprintf(tokenLabel, p.stats.Logins, expiry.UnixNano()))
}

// checkToken returns what is wrong with a token, or nil.
func (p *Provider) checkToken(token string, now time.Time) *apiError {
	var serial int
	var expiry int64
	_, err := fmt.Sscanf(token, tokenLabel, &serial, &expiry)
	if err != nil || !p.issuer.issued(forAccess, token) {
		return wrongKey()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if serial <= p.expiredUpTo || now.UnixNano() >= expiry {
		p.stats.Expired++
		return &apiError{status: http.StatusUnauthorized, code: codeExpired, message: "The token has expired."}
	}
	return nil
}

// awsKeys returns the access key and the secret that go with a session token.
func (p *Provider) awsKeys(token string) (id, secret string) {
	serial, _, _ := strings.Cut(token, "-")
	return "ASIA" + serial, p.issuer.issue(forAWSSecret+token, "")
}

// authorize returns what is wrong with a request's credentials, or nil.
func (p *Provider) authorize(api api, r *http.Request, body []byte, now time.Time) *apiError {
	c := &p.config
	if c.Key == "" && !c.issuesTokens() {
		return nil
	}
	if c.Cloud == Bedrock {
		if signature, ok := parseSigV4(r); ok {
			return p.checkSigned(signature, r, body, now)
		}
	}
	switch {
	case c.Key != "" && api.key(r) == c.Key:
		return nil
	case c.Cloud == Bedrock:
		return wrongKey() // Its session tokens are good only with a signature.
	default:
		return p.checkToken(bearerToken(r), now)
	}
}

// checkSigned checks a request that was signed with temporary credentials, or with Config.Key as the
// secret of a lasting access key.
func (p *Provider) checkSigned(s sigV4, r *http.Request, body []byte, now time.Time) *apiError {
	token := r.Header.Get("X-Amz-Security-Token")
	if token == "" && p.config.Key != "" {
		return s.verify(r, body, p.config.Key, now)
	}
	id, secret := p.awsKeys(token)
	if s.keyID != id {
		return wrongKey()
	}
	if invalid := p.checkToken(token, now); invalid != nil {
		return invalid
	}
	return s.verify(r, body, secret, now)
}

func (c *Config) issuesTokens() bool { return c.Cloud != "" && c.TokenLifetime > 0 }
