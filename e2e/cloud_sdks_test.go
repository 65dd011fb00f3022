package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/genai"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

const (
	cloudKey = "test-key"
	// bedrockModel has the characters that a path escapes, and that a signature escapes again.
	bedrockModel = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
	vertexModel  = "claude-haiku-4-5@20251001"
)

// cloudSDKs are the official clients of the clouds, with their own retries off. Each is given a secret
// access key or a bearer token.
var cloudSDKs = map[string]struct {
	cloud weirtest.Cloud
	call  func(t *testing.T, a ask, secret string) (string, error)
}{
	"bedrock": {weirtest.Bedrock, func(t *testing.T, a ask, secret string) (string, error) {
		return askBedrock(t, a, credentials.NewStaticCredentialsProvider("AKID", secret, ""))
	}},
	"mantle":        {weirtest.Bedrock, askMantle},
	"vertex claude": {weirtest.Vertex, askVertexClaude},
	"vertex gemini": {weirtest.Vertex, askVertexGemini},
}

func askBedrock(t *testing.T, a ask, keys aws.CredentialsProvider) (string, error) {
	c := anthropic.NewClient(bedrock.WithConfig(aws.Config{Region: "us-east-1", Credentials: keys}),
		anthropicoption.WithBaseURL(a.url), anthropicoption.WithHTTPClient(a.http), anthropicoption.WithMaxRetries(0))
	return askClaude(t, &c.Messages, bedrockModel, a)
}

func askMantle(t *testing.T, a ask, secret string) (string, error) {
	config := bedrock.MantleClientConfig{AWSAccessKey: "AKID", AWSSecretAccessKey: secret, AWSRegion: "us-east-1", BaseURL: a.url + "/anthropic"}
	c, err := bedrock.NewMantleClient(t.Context(), config, anthropicoption.WithHTTPClient(a.http), anthropicoption.WithMaxRetries(0))
	if err != nil {
		t.Fatal(err)
	}
	return askClaude(t, &c.Messages, "anthropic.claude-sonnet-5", a)
}

func askVertexClaude(t *testing.T, a ask, token string) (string, error) {
	login := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	// The SDK adds its token to an HTTP client that is named before the credentials.
	c := anthropic.NewClient(anthropicoption.WithHTTPClient(a.http), vertex.WithCredentials(t.Context(), "global", "acme", login),
		anthropicoption.WithBaseURL(a.url), anthropicoption.WithMaxRetries(0))
	return askClaude(t, &c.Messages, vertexModel, a)
}

func askVertexGemini(t *testing.T, a ask, token string) (string, error) {
	tokens := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})
	return askGemini(t, a, &genai.ClientConfig{
		Backend:     genai.BackendVertexAI,
		Project:     "acme",
		Location:    "global",
		HTTPClient:  &http.Client{Transport: &oauth2.Transport{Base: a.http.Transport, Source: tokens}},
		HTTPOptions: genai.HTTPOptions{BaseURL: a.url},
	})
}

// provideCloud serves a simulator, and returns a URL with no path.
func provideCloud(t *testing.T, c weirtest.Config) (*weirtest.Provider, string) {
	provider := weirtest.New(c)
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	return provider, server.URL
}

// failedWith reports whether err has the text, where no text stands for no error.
func failedWith(err error, text string) bool {
	if err == nil {
		return text == ""
	}
	return text != "" && strings.Contains(err.Error(), text)
}

// Weir has no part in this test. It shows that the simulator is what the clouds' own clients expect.
func TestCloudSDKsUnderstandTheSimulator(t *testing.T) {
	threeTokens := strings.TrimSuffix(weirtest.Text(3), ".")
	for name, sdk := range cloudSDKs {
		badSecret := map[weirtest.Cloud]string{weirtest.Bedrock: "signature we calculated", weirtest.Vertex: "invalid authentication credentials"}[sdk.cloud]
		for title, tt := range map[string]struct {
			stream, tool, framesOnly bool
			fault                    weirtest.Fault
			secretSuffix, said, err  string
		}{
			"answer":             {said: fullText},
			"stream":             {stream: true, said: fullText},
			"tool call":          {tool: true, said: toolCall},
			"streamed tool call": {stream: true, tool: true, said: toolCall},
			"throttled":          {fault: weirtest.Status(429), err: "429"},
			"throttled stream":   {stream: true, fault: weirtest.Status(429), err: "429"},
			"bad secret":         {secretSuffix: "x", err: badSecret},
			"error midway":       {stream: true, fault: weirtest.ErrorAfter(3), said: threeTokens, err: "failed while answering"},
			"exception": {
				stream: true, framesOnly: true, fault: weirtest.ErrorAfter(3).WithError("rate_limit_error", "Slow down."),
				said: threeTokens, err: "throttlingException",
			},
			"corrupt frame": {stream: true, framesOnly: true, fault: weirtest.CorruptAfter(3), said: threeTokens, err: "checksum"},
		} {
			if tt.framesOnly && name != "bedrock" {
				continue
			}
			t.Run(name+"/"+title, func(t *testing.T) {
				t.Parallel()
				_, url := provideCloud(t, weirtest.Config{Cloud: sdk.cloud, Key: cloudKey, Strict: true, OutputTokens: 80, Script: weirtest.Always(tt.fault)})
				said, err := sdk.call(t, ask{url: url, http: new(http.Client), stream: tt.stream, tool: tt.tool}, cloudKey+tt.secretSuffix)
				if said != tt.said || !failedWith(err, tt.err) {
					t.Errorf("%q, with error %v", said, err)
				}
			})
		}
	}
}

// roundTripper is a function that sends requests.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestSimulatorNoticesAnyChangeToASignedRequest(t *testing.T) {
	provider, url := provideCloud(t, weirtest.Config{Cloud: weirtest.Bedrock, TokenLifetime: time.Hour})
	keys := aws.NewCredentialsCache(endpointcreds.New(url + "/credentials"))
	call := func(change func(*http.Request)) error {
		_, err := askBedrock(t, ask{url: url, http: &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			change(r)
			return provider.RoundTrip(r)
		})}}, keys)
		return err
	}
	for part, change := range map[string]func(*http.Request){
		"host":   func(r *http.Request) { r.Host = "other.test" },
		"path":   func(r *http.Request) { r.URL.Path = "/model/other/invoke" },
		"query":  func(r *http.Request) { r.URL.RawQuery = "a=b" },
		"header": func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") },
		"body":   func(r *http.Request) { r.Body = http.NoBody },
	} {
		if err := call(change); !failedWith(err, "signature we calculated") {
			t.Errorf("with another %s: %v", part, err)
		}
	}
	addUnsigned := func(r *http.Request) { r.Header.Set("X-Unsigned", "1") }
	if err := call(addUnsigned); err != nil {
		t.Errorf("with a header that is not signed: %v", err)
	}
	provider.ExpireTokens()
	if err := call(addUnsigned); !failedWith(err, "is expired") {
		t.Errorf("with expired credentials: %v", err)
	}
}

// The program holds the credentials here, and Weir has no configuration for the cloud.
func TestCloudSDKsGetTheDefences(t *testing.T) {
	const inputTokens = 7
	overload := weirtest.ErrorAfter(0).WithError("overloaded_error", "Overloaded")
	for name, sdk := range cloudSDKs {
		for title, tt := range map[string]struct {
			stream   bool
			fault    weirtest.Fault // strikes the first call
			attempts int
			broken   bool
			// framesOnly is for a frame over max_reply. Like any such reply, it is not asked of the same model again.
			framesOnly bool
		}{
			"answer":                  {attempts: 1},
			"stream":                  {stream: true, attempts: 1},
			"throttled":               {fault: weirtest.Status(429), attempts: 2},
			"throttled stream":        {stream: true, fault: weirtest.Status(429), attempts: 2},
			"overload before content": {stream: true, fault: overload, attempts: 2},
			"cut before content":      {stream: true, fault: weirtest.EndAfter(0), attempts: 2},
			"corrupt before content":  {stream: true, fault: weirtest.CorruptAfter(0), attempts: 2},
			"oversize before content": {stream: true, fault: weirtest.OversizeAfter(0), framesOnly: true, attempts: 1, broken: true},
			"cut after content":       {stream: true, fault: weirtest.EndAfter(60), attempts: 1, broken: true},
			"torn after content":      {stream: true, fault: weirtest.TearAfter(60), attempts: 1, broken: true},
		} {
			if tt.framesOnly && name != "bedrock" {
				continue
			}
			t.Run(name+"/"+title, func(t *testing.T) {
				t.Parallel()
				provider, url := provideCloud(t, weirtest.Config{
					Cloud: sdk.cloud, Key: cloudKey, Strict: true, OutputTokens: 80,
					Script: weirtest.Always(tt.fault).First(1),
					Plan: func(_ weirtest.Call, p weirtest.Plan) weirtest.Plan {
						p.InputTokens = inputTokens
						return p
					},
				})
				attempts := make(chan weir.Event, 16)
				transport, err := weir.New(weir.Config{
					Defaults: weir.Policy{Retry: weir.Retry{BaseDelay: new(10 * time.Millisecond)}},
					Base:     provider, // In memory, each event is a read of its own, so no cut comes with the first content.
					OnEvent: func(_ context.Context, e weir.Event) {
						if e.Kind == weir.EventAttempt {
							attempts <- e
						}
					},
				})
				if err != nil {
					t.Fatal(err)
				}
				defer transport.Close()

				said, err := sdk.call(t, ask{url: url, http: transport.Client(), stream: tt.stream}, cloudKey)
				stats := provider.Stats()
				if (err != nil) != tt.broken || (said == fullText) == tt.broken || stats.Calls != tt.attempts || stats.Invalid > 0 {
					t.Fatalf("%q, with error %v; the provider counts %+v", said, err, stats)
				}
				testenv.Eventually(t, "every attempt is reported", func() bool { return len(attempts) == tt.attempts })
				var last weir.Event
				for range tt.attempts {
					last = <-attempts
				}
				if want := (weir.Usage{Input: inputTokens, Output: 80, Unpriced: true}); !tt.broken && last.Usage != want {
					t.Errorf("counted %+v, want %+v", last.Usage, want)
				}
			})
		}
	}
}
