package weirazure

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/enginetest"
	"github.com/weir/weir/internal/testenv"
)

// logIn gives the test an application whose authority is a mock, and a rig that uses it. A request for any
// other host fails the test, and is not sent.
func logIn(t *testing.T, provider http.RoundTripper, issue http.HandlerFunc) *enginetest.Rig {
	mux := http.NewServeMux()
	mux.HandleFunc("/tenant/token", issue)
	mux.HandleFunc("/tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"token_endpoint":"%[1]s/token","authorization_endpoint":"%[1]s/authorize","issuer":"%[1]s/v2.0"}`, "https://"+r.Host+"/tenant")
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	testenv.ConfineCredentials(t, server.URL)
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "client")
	t.Setenv("AZURE_CLIENT_SECRET", "planted-secret")

	client := &http.Client{Transport: enginetest.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host != server.Listener.Addr().String() {
			t.Errorf("the chain asked for %s", r.URL)
			return nil, errors.New("not the mock")
		}
		return server.Client().Transport.RoundTrip(r)
	})}
	return enginetest.RigFor(t, enginetest.OnCloud(weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}, 1, chain{transport: client}), provider)
}

func TestTokensExpireUnderLoad(t *testing.T) {
	tokens := enginetest.NewTokens(time.Hour, enginetest.Canned(401, `{"statusCode":401,"message":"Access token is missing, invalid, or have expired."}`))
	tokens.WantNoCallLostToRevocation(t, logIn(t, tokens, func(w http.ResponseWriter, r *http.Request) {
		enginetest.Contains(t, "scope", r.FormValue("scope"), "https://ai.azure.com/.default")
		token, _ := tokens.Issue()
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	}))
}

func TestARefusalNamesItsCause(t *testing.T) {
	got := logIn(t, enginetest.Healthy(), func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":"AADSTS7000215: %s is wrong."}`, r.FormValue("client_secret"))
	}).Chat(enginetest.Plain)
	got.Want(t, 502)
	enginetest.Contains(t, "error", got.Body, "status 401: AADSTS7000215")
	enginetest.Equal(t, "shows the secret", strings.Contains(got.Body, "planted"), false)
}
