package enginetest

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestPreviousResponse(t *testing.T) {
	respond := func(r *Rig, members string) Reply {
		return r.Post("/v1/responses", `{"model":"chat","input":"Hello."`+members+`}`)
	}
	Virtual(t, "it goes to the issuer and nowhere else", func(t *testing.T) {
		a := Faulty(weirtest.Status(503))
		b := Healthy()
		r := NewRig(t, weir.Policy{}, a, b)
		cite := `,"previous_response_id":` + gjson.Get(respond(r, "").Body, "id").Raw
		a.SetScript(nil)
		respond(r, cite).Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1")
		b.SetScript(weirtest.Always(weirtest.Status(503)))
		respond(r, cite).Want(t, 503, "X-Weir-Model", "b")
		Equal(t, "answers from the other", a.Stats().Answered, 0)
	})
	Virtual(t, "so does a conversation that the provider keeps", func(t *testing.T) {
		b := Healthy()
		r := NewRig(t, weir.Policy{}, Canned(404, `{"error":{"message":"Conversation with id 'conv_1' not found."}}`), b)
		respond(r, `,"conversation":"conv_1"`).Want(t, 200, "X-Weir-Model", "b")
		b.SetScript(weirtest.Always(weirtest.Status(503)))
		respond(r, `,"conversation":{"id":"conv_1"}`).Want(t, 503)
		Equal(t, "hosts", r.Hosts(), "abbbbb")
	})
	Virtual(t, "which any of its models can serve", func(t *testing.T) {
		p := Healthy()
		c := Pair(weir.Policy{}, 2)
		c.Models["b"] = weir.Model{Provider: "a"}
		r := RigFor(t, c, p)
		respond(r, `,"conversation":"conv_1"`).Want(t, 200, "X-Weir-Model", "a")
		p.SetScript(weirtest.Always(weirtest.Status(503)).First(3))
		respond(r, `,"conversation":"conv_1"`).Want(t, 200, "X-Weir-Model", "b")
		respond(r, `,"conversation":"conv_1"`).Want(t, 200, "X-Weir-Model", "a")
	})
	Virtual(t, "citing an id elsewhere does not move it", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Healthy(), Canned(200, `{"id":"other","status":"completed","output":[]}`))
		id := gjson.Get(respond(r, "").Body, "id").Raw
		for _, cite := range []string{`,"previous_response_id":` + id, `,"conversation":"conv_1"`} {
			respond(r, cite).Want(t, 200, "X-Weir-Model", "a")
			Do(r, Request(t.Context(), "/v1/responses", `{"model":"b"`+cite+`}`)).Want(t, 200)
			respond(r, cite).Want(t, 200, "X-Weir-Model", "a")
		}
	})
	Virtual(t, "and an answer that Gemini is to go on with", func(t *testing.T) {
		unfinished := SSE(`data: {"candidates":[{"content":{"parts":[{"text":"Half"}]}}]}` + "\n\n" +
			`data: {"candidates":[{"finishReason":"CONTINUATION","continuationToken":"dG9r"}]}` + "\n\n")
		r := RigFor(t, speaking(weir.Gemini, weir.Gemini), Until(second, Faulty(weirtest.Status(503))), unfinished)
		r.Post(geminiPath, contents).Want(t, 200, "X-Weir-Model", "b")
		time.Sleep(time.Minute)
		r.Post(geminiPath, With(contents, `"continuationToken":"dG9r"`)).Want(t, 200, "X-Weir-Model", "b")
	})
	Virtual(t, "an issuer that is not known is looked for", func(t *testing.T) {
		unknown := Canned(http.StatusBadRequest, `{"error":{"message":"Not found.","code":"previous_response_not_found"}}`)
		issuer := Healthy()
		earlier := Do(issuer, Request(t.Context(), "/v1/responses", `{"model":"b","input":"Hello."}`))
		cite := `,"previous_response_id":` + gjson.Get(earlier.Body, "id").Raw
		respond(NewRig(t, weir.Policy{}, unknown, issuer), cite).Want(t, 200, "X-Weir-Model", "b")
		r := NewRig(t, weir.Policy{}, unknown, unknown)
		respond(r, `,"previous_response_id":"resp_9"`).Want(t, 400)
		Equal(t, "hosts", r.Hosts(), "ab")
	})
}

func TestSealedReasoning(t *testing.T) {
	const opening = `{"model":"chat","max_tokens":9,"messages":[{"role":"user","content":"Think."}`
	// issuer returns a provider that fails its next calls, and a conversation with thinking that it signed.
	issuer := func(t *testing.T, failures int) (*weirtest.Provider, string) {
		p := Healthy()
		ask := With(opening+"]}", `"thinking":{"type":"adaptive"},"tools":[{"name":"f"}]`)
		thinking := gjson.Get(Do(p, Request(t.Context(), messagesPath, ask, "Anthropic-Version", "2023-06-01")).Body, "content.0")
		p.SetScript(weirtest.Always(weirtest.Status(529)).First(failures))
		return p, opening + `,{"role":"assistant","content":[` + thinking.Raw + `]},{"role":"user","content":"So?"}]}`
	}
	refuses := Canned(http.StatusBadRequest, `{"type":"error","error":{"type":"invalid_request_error",`+
		`"message":"messages.1.content.0: Invalid `+"`signature`"+` in thinking block"}}`)
	Virtual(t, "another model's refusal does not end the call", func(t *testing.T) {
		a, sealed := issuer(t, 2)
		r := RigFor(t, speaking(weir.Anthropic, weir.Anthropic), a, refuses)
		r.Post(messagesPath, sealed).Want(t, 200, "X-Weir-Model", "a")
		Equal(t, "hosts", r.Hosts(), "aabba")
		Equal(t, "sent", r.Sent()[2].Body, Named(sealed, "b"))
		Equal(t, "sent again with a signature", strings.Contains(r.Sent()[3].Body, "signature"), false)
		Equal(t, "sent to the issuer", r.Sent()[4].Body, Named(sealed, "a"))
	})
	Virtual(t, "the next turn goes to the issuer", func(t *testing.T) {
		a, sealedByA := issuer(t, 2)
		b, sealedByB := issuer(t, 0)
		r := RigFor(t, speaking(weir.Anthropic, weir.Anthropic), a, b)
		r.Post(messagesPath, opening+"]}").Want(t, 200, "X-Weir-Model", "b")
		r.Post(messagesPath, sealedByB).Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1")
		r.Post(messagesPath, opening+"]}").Want(t, 200, "X-Weir-Model", "a")
		r.Post(messagesPath, sealedByA).Want(t, 200, "X-Weir-Model", "a")
	})
}
