package weirtest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// These follow a tenant's name in the paths of Entra ID.
const (
	entraDiscoveryPath = "/v2.0/.well-known/openid-configuration"
	entraTokenPath     = "/oauth2/v2.0/token"
)

// login answers a request to one of the cloud's endpoints for credentials, and returns nil for any
// other. It takes the caller's word for who it is.
func (p *Provider) login(r *http.Request, body []byte, now time.Time) *http.Response {
	if !p.config.issuesTokens() {
		return nil
	}
	cloud := p.config.Cloud
	path := r.URL.Path
	switch {
	case cloud == Bedrock && path == "/credentials":
		return p.containerCredentials(now)
	case cloud == Vertex && path == "/token", cloud == Azure && strings.HasSuffix(path, entraTokenPath):
		return p.oauthToken(body, now)
	case cloud == Azure && strings.HasSuffix(path, entraDiscoveryPath):
		return entraDiscovery(r)
	default:
		return nil
	}
}

// containerCredentials issues AWS credentials, as the agent beside a container does.
func (p *Provider) containerCredentials(now time.Time) *http.Response {
	expiry := now.Add(p.config.TokenLifetime)
	token := p.issueToken(expiry)
	id, secret := p.awsKeys(token)
	body := fmt.Appendf(nil, `{"AccessKeyId":"%s","SecretAccessKey":"%s","Token":"%s","Expiration":"%s"}`,
		id, secret, token, expiry.UTC().Format(time.RFC3339))
	return jsonResponse(http.StatusOK, http.Header{}, body)
}

// oauthToken answers a request for an access token, as RFC 6749 has it.
func (p *Provider) oauthToken(request []byte, now time.Time) *http.Response {
	form, err := url.ParseQuery(string(request))
	if err != nil || !form.Has("grant_type") {
		body := []byte(`{"error":"invalid_request","error_description":"The form has no grant_type."}`)
		return jsonResponse(http.StatusBadRequest, http.Header{}, body)
	}
	lifetime := p.config.TokenLifetime
	body := fmt.Appendf(nil, `{"access_token":"%s","token_type":"Bearer","expires_in":%d}`,
		p.issueToken(now.Add(lifetime)), lifetime/time.Second)
	return jsonResponse(http.StatusOK, http.Header{}, body)
}

// entraDiscovery tells Microsoft's libraries where a tenant's tokens are issued. They use only HTTPS.
func entraDiscovery(r *http.Request) *http.Response {
	tenant := "https://" + hostOf(r) + strings.TrimSuffix(r.URL.Path, entraDiscoveryPath)
	body := fmt.Appendf(nil, `{"issuer":%s,"authorization_endpoint":%s,"token_endpoint":%s}`,
		quote(tenant+"/v2.0"), quote(tenant+"/oauth2/v2.0/authorize"), quote(tenant+entraTokenPath))
	return jsonResponse(http.StatusOK, http.Header{}, body)
}
