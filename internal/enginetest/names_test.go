package enginetest

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

const formType = "multipart/form-data; boundary=b"

// namesConfig lists "my/voice" at the provider b, and leaves all other names to a.
func namesConfig() weir.Config {
	return weir.Config{
		MaxBody: 1000,
		Providers: map[string]weir.Provider{
			"a": {BaseURL: "http://a/v1", APIKey: "key-of-a", Passthrough: []string{"/"}},
			"b": {BaseURL: "http://b/v1", APIKey: "key-of-b"},
		},
		Models: map[string]weir.Model{"my/voice": {Provider: "b", Name: "real"}, "*": {Provider: "a"}, "other": {Provider: "a"}},
		Routes: map[string]weir.Route{"speech": {Models: []string{"my/voice", "other"}}},
	}
}

func form(parts ...string) string { return strings.Join(parts, "") + "--b--\r\n" }

func modelPart(name string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n" + name + "\r\n"
}

func filePart(size int) string {
	return "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"f\"\r\n\r\n\r\n--bb" + strings.Repeat("x", size) + "\r\n"
}

func TestAListedNameLeadsToItsProvider(t *testing.T) {
	for _, c := range []struct{ url, contentType, body, wantURL, wantBody string }{
		{"/v1/audio/speech", "", `{"a":{"model":"x"}, "model" : "my/voice" }`, "b/v1/audio/speech?", `{"a":{"model":"x"}, "model" : "real" }`},
		{"/v1/rerank", "", `{"model":"dear","model":"speech"}`, "b/v1/rerank?", `{"model":"real","model":"real"}`},
		{"http://elsewhere/api/v1/rerank", "", `{"model":"speech"}`, "b/v1/rerank?", `{"model":"real"}`},
		{"/v1/images/edits", formType, form(filePart(9), modelPart("speech")), "b/v1/images/edits?", form(filePart(9), modelPart("real"))},
		{"/v1/listen?z=1&model=my%2Fvoice&a=2", "audio/wav", "RIFF", "b/v1/listen?z=1&model=real&a=2", "RIFF"},
		{"/v1beta/models/my/voice:predict", "", `{}`, "b/v1/models/real:predict?", `{}`},
		{"/openai/deployments/speech/audio/speech", "", `{"model":"speech"}`, "b/v1/audio/speech?", `{"model":"real"}`},

		{"/v1/rerank", "", `{"model":"unlisted"}`, "a/v1/rerank?", `{"model":"unlisted"}`},
		{"/v1/files", formType, form(filePart(5000)), "a/v1/files?", form(filePart(5000))},
		{"/v1/skills", formType, form(filePart(5000)), "a/v1/skills?", form(filePart(5000))},
		{"http://a/v1/fine_tuning/jobs", "", `{"model":"speech"}`, "a/v1/fine_tuning/jobs?", `{"model":"speech"}`},
	} {
		Virtual(t, c.url, func(t *testing.T) {
			r := RigFor(t, namesConfig(), Canned(200, "done"))
			r.Post(c.url, c.body, "Content-Type", c.contentType).Want(t, 200)
			sent := r.Sent()[0]
			Equal(t, "URL", sent.Host+sent.Path+"?"+sent.Query, c.wantURL)
			Equal(t, "body", sent.Body, c.wantBody)
		})
	}
}

func TestANameOpensOnlyInference(t *testing.T) {
	const body = `{"model":"my/voice"}`
	Virtual(t, "the account stays closed", func(t *testing.T) {
		r := RigFor(t, namesConfig(), Canned(200, "done"))
		for _, path := range []string{
			"/v1/fine_tuning/jobs", "/v1/assistants", "/v1/batches", "/v1/files?model=my/voice", "/v1/rerank/../batches",
			"/v1/assistants/rerank", "/v1beta/models/my/voice:batchGenerateContent",
		} {
			r.Post(path, body).Want(t, 403)
		}
		r.Post("/v1/completions?model=my/voice", `{"model":"dear"}`, "Content-Type", "audio/wav").Want(t, 403)
		Equal(t, "sent", r.Hosts(), "")
	})
	Virtual(t, "routes and budgets hold", func(t *testing.T) {
		c := namesConfig()
		c.Clients = map[string]weir.Client{"kept": {Routes: []string{"other"}}, "poor": {Budget: &weir.Budget{USD: 1, Per: "day"}}}
		for name, m := range c.Models {
			m.Price = &weir.Price{Input: 1, Output: 1}
			c.Models[name] = m
		}
		r := RigFor(t, c, Canned(200, "done"))
		as := func(client, path, body string) Reply {
			return Do(r, Request(weir.WithClient(t.Context(), client), path, body))
		}
		as("kept", "/v1/rerank", body).Want(t, 403)
		as("kept", "/v1/assistants", `{"model":"other"}`).Want(t, 403)
		as("poor", "/v1/completions", body).Want(t, 403)
		as("kept", "/v1/rerank", `{"model":"other"}`).Want(t, 200)
		Equal(t, "sent", r.Hosts(), "a")
	})
}

func TestANameInALongBody(t *testing.T) {
	Virtual(t, "is followed only if it comes in time", func(t *testing.T) {
		c := namesConfig()
		c.Providers["b"] = weir.Provider{BaseURL: "http://b/v1"}
		r := RigFor(t, c, Canned(200, "done"))
		const path = "/v1/audio/transcriptions"
		r.Post(path, form(filePart(5000), modelPart("speech")), "Content-Type", formType).Want(t, 413)
		r.Post(path, form(modelPart("speech"), filePart(5000)), "Content-Type", formType).Want(t, 200)
		Equal(t, "sent", r.Hosts(), "b")
		Equal(t, "body", r.Sent()[0].Body, form(modelPart("real"), filePart(5000)))
	})
}

func TestANamedRequestIsRepeatedOnlyIfSafe(t *testing.T) {
	Virtual(t, "not once it has arrived", func(t *testing.T) {
		r := RigFor(t, namesConfig(), Canned(503, "down"))
		r.Post("/v1/audio/speech", `{"model":"speech"}`).Want(t, 503)
		Equal(t, "sent", r.Hosts(), "b")
	})
	t.Run("to the next model if it never connected", func(t *testing.T) {
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		defer echo.Close()
		// The port of a connection's near end has no listener, and nobody else can take it.
		conn, err := net.Dial("tcp", echo.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		c := namesConfig()
		c.Defaults.Timeouts = weir.Timeouts{Connect: new(time.Hour), Write: new(time.Hour)}
		c.Providers["a"] = weir.Provider{BaseURL: echo.URL + "/v1"}
		c.Providers["b"] = weir.Provider{BaseURL: "http://" + conn.LocalAddr().String() + "/v1"}
		Equal(t, "body", Recorded(t, c).Post("/v1/audio/speech", `{"model":"speech"}`).Body, `{"model":"other"}`)
	})
}
