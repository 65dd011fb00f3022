package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/weirtest"
)

// requestID makes a call with some more fields, and returns the ID of its reply.
func requestID(t *testing.T, gateway *process, model, fields string) string {
	t.Helper()
	body := `{"model":"` + model + `",` + fields + `"messages":[{"role":"user","content":"Hello."}]}`
	resp, err := http.Post(gateway.url+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	return resp.Header.Get("X-Weir-Request-Id")
}

func (p page) listsCalls(n int) {
	p.Helper()
	p.until(`document.querySelectorAll("#calls details").length == ` + strconv.Itoa(n))
}

// enter replaces the text of one of the section's fields, by keyboard.
func (p page) enter(field, text string) {
	p.Helper()
	p.until(`(field => (field.focus(), field.select(), !field.disabled))(document.querySelector("#calls [name=` + field + `]"))`)
	p.do(chromedp.KeyEvent("\b" + text + "\r"))
}

func TestFindingACall(t *testing.T) {
	t.Parallel()
	_, sound := provide(t, weirtest.Config{})
	_, broken := provide(t, weirtest.Config{Script: weirtest.Always(weirtest.Status(503))})
	gateway := serve(t, `
providers: {sound: {base_url: %q}, broken: {base_url: %q}}
models:
  large: {provider: broken}
  small: {provider: sound, price: {input: 1, output: 2}, params: {drop: [seed]}}
  "*": {provider: sound}
routes: {chat: {models: [large, small]}}`, sound, broken)
	const hostile = "<img src=x onerror=alert(1)>"
	rescued := requestID(t, gateway, "chat", `"seed":1,`)
	unpriced := requestID(t, gateway, hostile+strings.Repeat("w", 200), "")
	for range 18 {
		requestID(t, gateway, "small", "")
	}

	// A shared link opens the call's story.
	p := browse(t, gateway.url+"/#call="+rescued)
	for _, text := range []string{"Rescued by a fallback", "status 503", "went on to small", "dropped: seed", "16 out", "$0.0000"} {
		p.says("#calls details[open]", text)
	}

	// So does a pasted header, of which the link keeps only the ID.
	p.enter("call", " X-Weir-Request-Id: "+unpriced+" ")
	p.says("#calls details[open]", hostile)
	p.says("#calls details[open] dl", "unpriced")
	p.until(`location.hash == "#call=` + unpriced + `" && !document.querySelector("#calls img")`)
	p.do(chromedp.EmulateViewport(375, 700))
	p.until(`(calls => calls.scrollWidth <= calls.clientWidth && calls.clientWidth <= 375)(document.querySelector("#calls"))`)

	p.enter("call", "0000000000000000")
	p.says("#calls .message", "replicas")
	p.listsCalls(0)

	// With no ID, the list has the calls that had trouble. The next outcome down is all calls.
	p.enter("call", "")
	p.says("#calls .extent", "1 of 1 call")
	p.do(chromedp.KeyEvent("\t\tAll"))
	p.says("#calls .extent", "12 of 20 calls")
	p.do(chromedp.Focus(chromedp.CSS("#calls .more")), chromedp.KeyEvent("\r"))
	p.listsCalls(20)

	// The list holds still while it is read, and offers what has come since.
	requestID(t, gateway, "small", "")
	p.until(`!document.querySelector("#calls .extent button").hidden`)
	p.says("#calls .extent", "20 of 20 calls")
	p.do(chromedp.Focus(chromedp.CSS("#calls .extent button")), chromedp.KeyEvent("\r"))
	p.says("#calls .extent", "12 of 21 calls")

	p.enter("model", "large")
	p.listsCalls(1)
	p.until(`location.hash == "#outcome=all&model=large"`)
}
