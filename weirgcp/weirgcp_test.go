package weirgcp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/enginetest"
	"github.com/weir/weir/internal/testenv"
)

// Files of credentials, in which URL stands for the address of a mock.
const (
	user = `{"type":"authorized_user","client_id":"id","client_secret":"secret",
		"refresh_token":"planted-secret","quota_project_id":"payer","token_uri":"URL"}`
	federated = `{"type":"external_account","audience":"pool","subject_token_type":"urn:ietf:params:oauth:token-type:jwt",
		"token_url":"URL","credential_source":{"url":"URL/subject"}}`
)

// logIn gives the test credentials whose token endpoint is a mock, and a rig that uses them.
func logIn(t *testing.T, file string, provider http.RoundTripper, mock http.HandlerFunc) *enginetest.Rig {
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	testenv.ConfineCredentials(t, server.URL)
	path := filepath.Join(t.TempDir(), "credentials.json")
	file = strings.ReplaceAll(file, "URL", server.URL)
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
	return enginetest.RigFor(t, enginetest.OnCloud(weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}, 1, Credentials()), provider)
}

func TestTokensExpireUnderLoad(t *testing.T) {
	tokens := enginetest.NewTokens(time.Hour, enginetest.Canned(401, `{"error":{"code":401,"status":"UNAUTHENTICATED","details":[{"reason":"ACCESS_TOKEN_EXPIRED"}]}}`))
	r := logIn(t, user, tokens, func(w http.ResponseWriter, _ *http.Request) {
		token, _ := tokens.Issue()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	})
	tokens.WantNoCallLostToRevocation(t, r)
	enginetest.Equal(t, "quota project", r.Sent()[0].Header.Get(quotaProjectHeader), "payer")
}

func TestARefusalNamesItsCause(t *testing.T) {
	for name, file := range map[string]string{"a user": user, "federated": federated} {
		t.Run(name, func(t *testing.T) {
			got := logIn(t, file, enginetest.Healthy(), func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/subject" {
					fmt.Fprint(w, "planted-secret")
					return
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(http.StatusBadRequest)
				echo := r.FormValue("refresh_token") + r.FormValue("subject_token")
				fmt.Fprintf(w, `{"error":"invalid_grant","error_description":%q}`, echo)
			}).Chat(enginetest.Plain)
			got.Want(t, 502)
			enginetest.Contains(t, "error", got.Body, "status 400: invalid_grant")
			enginetest.Equal(t, "shows the secret", strings.Contains(got.Body, "planted"), false)
		})
	}
}
