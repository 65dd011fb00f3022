package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/weirtest"
)

// recording returns a healthy provider that keeps the header of the last call in sent.
func recording(sent *http.Header) weirtest.Config {
	return weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
		*sent = c.Header
		return weirtest.Fault{}
	}}
}

func TestHop(t *testing.T) {
	virtual(t, "requests", func(t *testing.T) {
		var sent http.Header
		r := newRig(t, keyless, recording(&sent))
		for name, passes := range map[string]bool{
			"Origin": false, "Referer": false, "Cookie": false, "Sec-Fetch-Mode": false, "Forwarded": false,
			"X-Forwarded-For": false, "Via": false, "X-Real-IP": false, "CF-Connecting-IP": false,
			"CDN-Loop": false, "Cf-Access-Jwt-Assertion": false, "X-Amzn-Oidc-Data": false,
			"X-Goog-IAP-JWT-Assertion": false, "Proxy-Authorization": false,

			"HTTP-Referer": true, "X-Title": true, "cf-aig-authorization": true, "Anthropic-Beta": true,
			"X-Amzn-Bedrock-Trace": true, "X-Goog-User-Project": true, "X-Ms-Client-Request-Id": true,
			"X-Request-Id": true, "Traceparent": true,
		} {
			r.want(200, "", chatPath, plain, name, "value")
			if passed := sent.Get(name) != ""; passed != passes {
				t.Errorf("%s passed: %v", name, passed)
			}
		}
	})
	for name, passes := range map[string]bool{
		"Set-Cookie": false, "Keep-Alive": false, "Access-Control-Allow-Origin": false, "CF-Ray": false,
		"X-Accel-Redirect": false, "Via": false,

		"X-Request-Id": true, "cf-aig-log-id": true,
	} {
		virtual(t, "a reply's "+name, func(t *testing.T) {
			got := newRig(t, models, faulty(weirtest.Status(400).WithHeader(name, "value"))).do(chatPath, plain)
			if passed := got.header.Get(name) != ""; passed != passes {
				t.Errorf("passed: %v", passed)
			}
		})
	}
	for name, text := range map[string]string{"content": models, "a ping": models + "heartbeat: 100ms"} {
		virtual(t, "nginx is told not to buffer a stream that begins with "+name, func(t *testing.T) {
			got := newRig(t, text, weirtest.Config{FirstToken: time.Second}).want(200, "[DONE]", chatPath, streamed)
			if got.header.Get("X-Accel-Buffering") != "no" {
				t.Error(got.header)
			}
		})
	}
}

func TestCORS(t *testing.T) {
	const (
		page = "https://app.example:8443"
		text = models + "allowed_hosts: [app.example, '*']\nclients: {web: {key: k}}"
	)
	virtual(t, "preflights", func(t *testing.T) {
		r := newRig(t, text, weirtest.Config{})
		for origin, allowed := range map[string]bool{
			page: true, "https://app.example.other.example": false, "http://localhost:3000": false, "null": false,
		} {
			req, _ := http.NewRequest(http.MethodOptions, "http://localhost"+chatPath, nil)
			req.Header.Set("Origin", origin)
			req.Header.Set("Access-Control-Request-Method", "POST")
			req.Header.Set("Access-Control-Request-Headers", "authorization")
			resp, err := r.client.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			for name, grant := range map[string]string{"Origin": origin, "Methods": "POST", "Headers": "authorization"} {
				granted := resp.Header.Get("Access-Control-Allow-"+name) == grant
				if granted != allowed || (resp.StatusCode == http.StatusNoContent) != allowed {
					t.Errorf("%s: status %d, %v", origin, resp.StatusCode, resp.Header)
				}
			}
		}
	})
	virtual(t, "replies and errors", func(t *testing.T) {
		r := newRig(t, text, faulty(weirtest.Status(400).WithHeader("Vary", "Accept")))
		for _, got := range []reply{
			r.want(200, "", "/v1/models", "", "Origin", page, "Authorization", "Bearer k"),
			r.want(400, "", chatPath, plain, "Origin", page, "Authorization", "Bearer k"),
			r.want(401, "", chatPath, plain, "Origin", page),
			r.want(404, "", "/chat/completions", plain, "Origin", page),
		} {
			h := got.header
			exposed := strings.Contains(h.Get("Access-Control-Expose-Headers"), "X-Weir-Reason")
			if h.Get("Access-Control-Allow-Origin") != page || h.Get("Vary") != "Origin" || !exposed {
				t.Errorf("status %d: %v", got.status, h)
			}
		}
		for _, got := range []reply{
			r.do(chatPath, plain, "Origin", "https://other.example", "Authorization", "Bearer k"),
			r.do("/status", "", "Origin", page),
		} {
			if got.header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("status %d: %v", got.status, got.header)
			}
		}
	})
}
