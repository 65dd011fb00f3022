package weiraws

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/enginetest"
	"github.com/weir/weir/internal/testenv"
)

// confine points the chain at a mock, and returns its URL.
func confine(t *testing.T, mock http.HandlerFunc) string {
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	testenv.ConfineCredentials(t, server.URL)
	return server.URL
}

func once() weir.Config {
	return enginetest.OnCloud(weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}, 1, Credentials())
}

func TestSessionsExpireUnderLoad(t *testing.T) {
	tokens := enginetest.NewTokens(time.Hour, enginetest.Canned(403, `{"message":"The security token included in the request is expired"}`))
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", confine(t, func(w http.ResponseWriter, _ *http.Request) {
		token, expires := tokens.Issue()
		fmt.Fprintf(w, `{"AccessKeyId":"ASIAEXAMPLE","SecretAccessKey":"secret","Token":%q,"Expiration":%q}`, token, expires.Format(time.RFC3339))
	}))
	tokens.WantNoCallLostToRevocation(t, enginetest.RigFor(t, once(), tokens))
}

func TestSignature(t *testing.T) {
	confine(t, http.NotFound)
	keys := aws.Credentials{AccessKeyID: "AKIAEXAMPLE", SecretAccessKey: "the-secret-key"}
	t.Setenv("AWS_ACCESS_KEY_ID", keys.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey)
	r := enginetest.RigFor(t, once(), enginetest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		return enginetest.Canned(400, `{"error":{"message":"`+req.Header.Get("Authorization")+`"}}`)(req)
	}))
	req := enginetest.Request(t.Context(), enginetest.ChatPath, enginetest.Plain, "Traceparent", "00-1-2-01", "X-Amz-Date", "the caller's")
	got := enginetest.Do(r, req)
	enginetest.Contains(t, "the echo", got.Body, "Credential=[redacted]/", "Signature=[redacted]")
	enginetest.Equal(t, "the caller's header", req.Header.Get("X-Amz-Date"), "the caller's")

	// The body that was sent names another model than the caller's did.
	sent := r.Sent()[0]
	again := enginetest.Request(t.Context(), "http://a"+sent.Path, sent.Body)
	at, _ := time.Parse("20060102T150405Z", sent.Header.Get("X-Amz-Date"))
	if err := v4.NewSigner().SignHTTP(t.Context(), keys, again, hashOf([][]byte{[]byte(sent.Body)}), "bedrock", "eu-west-1", at); err != nil {
		t.Fatal(err)
	}
	enginetest.Equal(t, "signature", sent.Header.Get("Authorization"), again.Header.Get("Authorization"))
	enginetest.Equal(t, "trace", sent.Header.Get("Traceparent"), "00-1-2-01")
}

func TestAPIKeyFromTheEnvironment(t *testing.T) {
	confine(t, http.NotFound)
	t.Setenv(apiKeyVariable, "bedrock-key")
	enginetest.RigFor(t, once(), enginetest.Keyed("bedrock-key")).Chat(enginetest.Plain).Want(t, 200)
}

func TestFailuresNameTheirCause(t *testing.T) {
	for want, profile := range map[string]string{
		"credential chain found none": "",
		"credential_process failed":   "credential_process = echo planted-secret",
	} {
		confine(t, http.NotFound)
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte("[default]\n"+profile), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("AWS_CONFIG_FILE", path)
		got := enginetest.RigFor(t, once(), enginetest.Healthy()).Chat(enginetest.Plain)
		got.Want(t, 502)
		enginetest.Contains(t, "error", got.Body, want)
		enginetest.Equal(t, "shows the secret", strings.Contains(got.Body, "planted"), false)
	}
}
