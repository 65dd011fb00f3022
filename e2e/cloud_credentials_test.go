//go:build linux

// Only on Linux does SSL_CERT_FILE make the gateway trust the stand-in for Entra ID.

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// The gateway gets its credentials from each cloud's real default chain. No model has a fallback, so a
// call that is not saved by fresh credentials fails.
func TestCredentialsChangeUnderLoad(t *testing.T) {
	for name, tt := range map[string]struct {
		lifetime time.Duration
		endEarly bool
	}{
		"tokens run out":   {lifetime: 2 * time.Second},
		"tokens end early": {lifetime: time.Hour, endEarly: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			bedrock, bedrockURL := provideCloud(t, weirtest.Config{Cloud: weirtest.Bedrock, TokenLifetime: tt.lifetime})
			vertex, vertexURL := provideCloud(t, weirtest.Config{Cloud: weirtest.Vertex, TokenLifetime: tt.lifetime})
			azure, azureURL := provideCloud(t, weirtest.Config{Cloud: weirtest.Azure, TokenLifetime: tt.lifetime})
			clouds := map[string]*weirtest.Provider{"bedrock": bedrock, "vertex": vertex, "azure": azure}
			t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", bedrockURL+"/credentials")
			useServiceAccount(t, dir, vertexURL+"/token")
			useEntra(t, dir, azure)
			forbidOtherHosts(t)
			keyed := newKeyedProvider(t, dir)

			gateway := serve(t, `
defaults: {timeouts: {connect: %v}}
providers:
  bedrock: {cloud: bedrock, region: us-east-1, base_url: %q}
  vertex: {cloud: vertex, api: anthropic, project: acme, region: global, base_url: %q}
  azure: {cloud: azure, base_url: "%s/openai/v1"}
  keyed: {base_url: "%s/v1", api_key_file: %q}
models:
  bedrock: {provider: bedrock, name: us.anthropic.claude-sonnet-5}
  vertex: {provider: vertex, name: claude-sonnet-5}
  azure: {provider: azure}
  keyed: {provider: keyed}
`, connectTimeout, bedrockURL, vertexURL, azureURL, keyed.url, keyed.file)

			calls := startLoad(t, gateway, "bedrock", "vertex", "azure", "keyed")
			calls.awaitMore(t)
			keyed.rotate(t)
			if tt.endEarly {
				for _, cloud := range clouds {
					cloud.ExpireTokens()
				}
			} else {
				time.Sleep(tt.lifetime)
			}
			testenv.Eventually(t, "the new key is in use", keyed.sawNewKey.Load)
			calls.awaitMore(t)

			for name, cloud := range clouds {
				stats := cloud.Stats()
				t.Logf("%s: %+v", name, stats)
				if stats.Logins < 2 || stats.Invalid != stats.Expired || (tt.endEarly && stats.Expired == 0) {
					t.Errorf("%s counts %+v", name, stats)
				}
			}
		})
	}
}

// useServiceAccount gives Google's default chain an account that logs in at the URL.
func useServiceAccount(t *testing.T, dir, tokenURL string) {
	key, err := rsa.GenerateKey(rand.Reader, 1024) // Nothing checks it, and a small one is quick to make.
	if err != nil {
		t.Fatal(err)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	write(t, dir, "account.json", `{"type":"service_account","client_email":"weir@acme.test","private_key":%q,"token_uri":%q}`, text, tokenURL)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(dir, "account.json"))
}

// useEntra gives Azure's default chain an application that logs in at the simulator.
func useEntra(t *testing.T, dir string, azure *weirtest.Provider) {
	authority := httptest.NewTLSServer(azure)
	t.Cleanup(authority.Close)
	write(t, dir, "ca.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate().Raw}))
	t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "ca.pem"))
	t.Setenv("AZURE_AUTHORITY_HOST", authority.URL)
	t.Setenv("AZURE_TENANT_ID", "acme")
	t.Setenv("AZURE_CLIENT_ID", "weir")
	t.Setenv("AZURE_CLIENT_SECRET", "secret")
}

// forbidOtherHosts gives child processes a proxy that fails the test. Go uses it for all but loopback.
func forbidOtherHosts(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the gateway tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
}

// keyedProvider takes both an old key and a new one, as a vendor does during a rotation.
type keyedProvider struct {
	url, file string
	sawNewKey atomic.Bool
}

func newKeyedProvider(t *testing.T, dir string) *keyedProvider {
	k := &keyedProvider{file: filepath.Join(dir, "key")}
	write(t, dir, "key", "old-key\n")
	before := weirtest.New(weirtest.Config{Key: "old-key"})
	after := weirtest.New(weirtest.Config{Key: "new-key"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer new-key" {
			k.sawNewKey.Store(true)
			after.ServeHTTP(w, r)
			return
		}
		before.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	k.url = server.URL
	return k
}

// rotate rewrites the key's file in place, so that it is empty for a moment.
func (k *keyedProvider) rotate(t *testing.T) {
	if err := os.WriteFile(k.file, []byte("new-key\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// steadyLoad counts the calls that have ended, for each model.
type steadyLoad map[string]*atomic.Int64

// startLoad keeps a few callers on each model until the test ends, and fails it if any call fails.
func startLoad(t *testing.T, gateway *process, models ...string) steadyLoad {
	const callersPerModel = 3
	load := steadyLoad{}
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for _, model := range models {
		ended := new(atomic.Int64)
		load[model] = ended
		for range callersPerModel {
			callers.Go(func() {
				for t.Context().Err() == nil && !t.Failed() {
					if status, reply := gateway.chat(model); status != http.StatusOK {
						t.Errorf("%s: %d %s", model, status, reply)
					}
					ended.Add(1)
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
	}
	return load
}

// awaitMore waits until each model has ended more calls than can have been in flight.
func (l steadyLoad) awaitMore(t *testing.T) {
	const more = 10
	for model, ended := range l {
		target := ended.Load() + more
		testenv.Eventually(t, model+" has answered more calls", func() bool { return ended.Load() >= target || t.Failed() })
	}
}
