package weirtest_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/weirtest"
)

// Signatures and frames are checked in the e2e module, against the official SDKs.

const (
	invokePath  = "/model/us.anthropic.claude-sonnet-5/invoke"
	vertexBase  = "/v1/projects/p/locations/global"
	predictPath = vertexBase + "/publishers/anthropic/models/claude:rawPredict"
	googleModel = vertexBase + "/publishers/google/models/m"
	azurePath   = "/openai/v1/chat/completions"

	bareBody    = `{"max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	invokeBody  = `{"anthropic_version":"bedrock-2023-05-31","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	predictBody = `{"anthropic_version":"vertex-2023-10-16","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	geminiBody  = `{"contents":[{"parts":[{"text":"Hi"}]}]}`
)

func callCloud(t *testing.T, p *weirtest.Provider, path, body, token string) reply {
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://cloud.test"+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Anthropic-Version", "2023-06-01")
	return do(p, r)
}

func TestCloudsTakeOnlyTheirOwnPathsAndBodies(t *testing.T) {
	linkedImage := strings.Replace(invokeBody, `"Hi"`, `[{"type":"image","source":{"type":"url","url":"a"}}]`, 1)
	for _, tt := range []struct {
		cloud      weirtest.Cloud
		path, body string
		status     int
		says       string
	}{
		{weirtest.Bedrock, invokePath, invokeBody, 200, "1 2 3"},
		{weirtest.Bedrock, "/model/arn:aws:bedrock:profile%2Fa/invoke", invokeBody, 200, "profile/a"},
		{weirtest.Bedrock, "/model/arn:aws:bedrock:profile/a/invoke", invokeBody, 404, "Unknown request URL"},
		{weirtest.Bedrock, "/model/anthropic.claude-sonnet-5/invoke", invokeBody, 400, "on-demand throughput"},
		{weirtest.Bedrock, invokePath, bareBody, 400, "anthropic_version: Field required"},
		{weirtest.Bedrock, invokePath, predictBody, 400, "Invalid API version"},
		{weirtest.Bedrock, invokePath, with(invokeBody, `"model":"m"`), 400, "model: Extra inputs"},
		{weirtest.Bedrock, invokePath, with(invokeBody, `"stream":true`), 400, "stream: Extra inputs"},
		{weirtest.Bedrock, invokePath, with(invokeBody, `"novel":1`), 400, "novel: Extra inputs"},
		{weirtest.Bedrock, invokePath, with(invokeBody, `"novel":1,"anthropic_beta":["b"]`), 200, "1 2 3"},
		{weirtest.Bedrock, invokePath, with(invokeBody, `"anthropic_beta":"b"`), 400, "valid list"},
		{weirtest.Bedrock, invokePath, linkedImage, 400, "'url' are not supported"},
		{weirtest.Bedrock, "/anthropic/v1/messages", with(bareBody, `"model":"m"`), 200, "1 2 3"},
		{weirtest.Bedrock, "/openai/v1/chat/completions", plain, 200, "1 2 3"},
		{weirtest.Bedrock, "/v1/messages", with(bareBody, `"model":"m"`), 404, "Unknown request URL"},
		{weirtest.Vertex, predictPath, predictBody, 200, "1 2 3"},
		{weirtest.Vertex, predictPath, with(predictBody, `"stream":true`), 200, "event: message_stop"},
		{weirtest.Vertex, predictPath, with(predictBody, `"model":"m"`), 400, "model: Extra inputs"},
		{weirtest.Vertex, predictPath, with(predictBody, `"anthropic_beta":["b"]`), 400, "anthropic_beta: Extra inputs"},
		{weirtest.Vertex, vertexBase + "/publishers/anthropic/models/count-tokens:rawPredict", with(predictBody, `"model":"m"`), 200, "input_tokens"},
		{weirtest.Vertex, googleModel + ":generateContent", geminiBody, 200, "1 2 3"},
		{weirtest.Vertex, vertexBase + "/endpoints/openapi/chat/completions", plain, 200, "1 2 3"},
		{weirtest.Vertex, "/v1/models/m:generateContent", geminiBody, 404, "NOT_FOUND"},
		{weirtest.Azure, azurePath, plain, 200, "1 2 3"},
		{weirtest.Azure, "/anthropic/v1/messages", with(bareBody, `"model":"m"`), 200, "1 2 3"},
		{weirtest.Azure, "/openai/deployments/d/chat/completions?api-version=1", plain, 200, `"model":"d"`},
		{weirtest.Azure, "/openai/deployments/d/chat/completions", plain, 404, `"code":"404"`},
	} {
		r := callCloud(t, weirtest.New(weirtest.Config{Cloud: tt.cloud}), tt.path, tt.body, "")
		if r.status != tt.status || !strings.Contains(r.body, tt.says) {
			t.Errorf("%s %s %s: got %d %s", tt.cloud, tt.path, tt.body, r.status, r.body)
		}
	}
}

func TestBedrockNamesItsErrors(t *testing.T) {
	for name, tt := range map[string]struct {
		fault  weirtest.Fault
		status int
	}{
		"ThrottlingException":           {weirtest.Status(429), 429},
		"ServiceQuotaExceededException": {weirtest.NoCredit(), 400},
		"ServiceUnavailableException":   {weirtest.Status(529), 503},
		"UnrecognizedClientException":   {weirtest.Status(401), 403},
		"InternalServerException":       {weirtest.Status(500), 500},
		"ValidationException":           {weirtest.Status(413), 400},
		"ModelNotReadyException":        {weirtest.Status(429).WithError("ModelNotReadyException", "Wait."), 429},
	} {
		p := weirtest.New(weirtest.Config{Cloud: weirtest.Bedrock, Script: weirtest.Always(tt.fault)})
		r := callCloud(t, p, invokePath, invokeBody, "")
		got, _, _ := strings.Cut(r.header.Get("X-Amzn-ErrorType"), ":")
		equal(t, "name", got, name)
		equal(t, name, r.status, tt.status)
	}
}

func TestCloudsRefuseOverQuotaInTheirOwnShapes(t *testing.T) {
	for _, tt := range []struct {
		cloud                   weirtest.Cloud
		path, body, field, want string
		namesWait               bool
	}{
		{weirtest.Bedrock, invokePath, invokeBody, "message", "Too many requests", false},
		{weirtest.Vertex, predictPath, predictBody, "error.message", "Quota exceeded for", false},
		{weirtest.Vertex, googleModel + ":streamGenerateContent?alt=sse", geminiBody, "0.error.status", "RESOURCE_EXHAUSTED", false},
		{weirtest.Azure, azurePath, plain, "error.code", "RateLimitReached", true},
	} {
		p := weirtest.New(weirtest.Config{Cloud: tt.cloud, Quota: weirtest.Quota{RPM: 1}})
		callCloud(t, p, tt.path, tt.body, "")
		r := callCloud(t, p, tt.path, tt.body, "")
		if r.status != 429 || !strings.HasPrefix(r.get(tt.field), tt.want) || (r.header.Get("Retry-After") != "") != tt.namesWait {
			t.Errorf("%s: got %+v", tt.path, r)
		}
	}
}

func TestTokensExpire(t *testing.T) {
	for cloud, tt := range map[weirtest.Cloud]struct{ login, path, body, expired string }{
		weirtest.Vertex: {"/token", predictPath, predictBody, "ACCESS_TOKEN_EXPIRED"},
		weirtest.Azure:  {"/tenant/oauth2/v2.0/token", azurePath, plain, "or have expired"},
	} {
		synctest.Test(t, func(t *testing.T) {
			config := weirtest.Config{Cloud: cloud, TokenLifetime: time.Hour}
			p := weirtest.New(config)
			login := func(p *weirtest.Provider) string {
				return callCloud(t, p, tt.login, "grant_type=any", "").get("access_token")
			}
			expect := func(what, token string, status int, expired bool) {
				if r := callCloud(t, p, tt.path, tt.body, token); r.status != status || strings.Contains(r.body, tt.expired) != expired {
					t.Errorf("%s, %s: got %d %s", cloud, what, r.status, r.body)
				}
			}
			expect("no token", "", 401, false)
			expect("another provider's", login(weirtest.New(config)), 401, false)

			token := login(p)
			time.Sleep(time.Hour - time.Second)
			expect("in its last second", token, 200, false)
			time.Sleep(time.Second)
			expect("past its lifetime", token, 401, true)

			token = login(p)
			p.ExpireTokens()
			expect("ended early", token, 401, true)
			expect("issued afterwards", login(p), 200, false)
			equal(t, "logins", p.Stats().Logins, 3)
			equal(t, "expired", p.Stats().Expired, 2)
		})
	}
}

func TestOversizedFrameNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Cloud: weirtest.Bedrock, Script: weirtest.Always(weirtest.OversizeAfter(2))})
		client := p.Client()
		client.Timeout = time.Hour
		resp, err := client.Post("http://cloud.test"+invokePath+"-with-response-stream", "application/json", strings.NewReader(invokeBody))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		const preludeBytes = 12
		equal(t, "the last frame's length", binary.BigEndian.Uint32(body[len(body)-preludeBytes:]), 1<<30)
		equal(t, "timed out", os.IsTimeout(err), true)
		equal(t, "faulted", p.Stats().Faulted, 1)
	})
}
