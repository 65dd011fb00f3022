package e2e

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// The figures themselves are tested in package gateway. These tests are of what only a browser shows.

func TestDashboard(t *testing.T) {
	t.Parallel()
	demo := start(t, t.TempDir(), "demo", "--serve", "--listen", "127.0.0.1:0").listening(t)
	p := browse(t, demo.url)
	p.says("#headline", "Every call was answered")
	p.until(`document.querySelectorAll(".model canvas").length == 15`)
	if os.Getenv("WEIR_SCREENSHOTS") != "" {
		playIncident(p)
	}

	// By keyboard: past Pause, to the fourth state of the first provider.
	p.do(chromedp.KeyEvent(strings.Repeat("\t", 5) + "\r"))
	p.until(`document.activeElement.textContent == "down" && document.activeElement.ariaPressed == "true"`)
	p.says("#headline", "large is down")
	p.look("demo")

	const hostile = "<img src=x onerror=alert(1)>"
	demo.chat(hostile)
	p.poll()
	p.says("#models", hostile)
	p.says("#spend", hostile)
	p.until(`document.images.length == 1`)

	p.do(chromedp.EmulateViewport(360, 700))
	p.until(fitsItsWindow)
	for scheme, background := range map[string]string{"dark": "rgb(14, 21, 24)", "light": "rgb(244, 246, 247)"} {
		p.emulateScheme(scheme)
		p.until(`getComputedStyle(document.body).backgroundColor == "` + background + `"`)
	}
	p.until(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`)
}

// playIncident gives the demo's charts a past, for a picture.
func playIncident(p page) {
	for _, state := range []string{"healthy", "flaky", "healthy", "rationed", "down"} {
		p.run(`[...document.querySelectorAll("#switches button")].find((b) => b.textContent == "` + state + `").click()`)
		time.Sleep(25 * time.Second)
	}
}

// poll has the page ask at once, as it does when its tab is shown again.
func (p page) poll() { p.run(`document.dispatchEvent(new Event("visibilitychange"))`) }

const looksStale = `getComputedStyle(document.querySelector("main")).filter == "grayscale(1)"`

func TestDashboardStates(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil) // It lends its certificate, and a client that trusts that.
	defer certified.Close()
	pin := sha256.Sum256(certified.Certificate().RawSubjectPublicKeyInfo)
	tab := browse(t, "about:blank", chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(pin[:])))
	tab.requestsMayFail.Store(true)
	inTab := func(name string, test func(page)) {
		t.Run(name, func(t *testing.T) {
			p := tab
			p.T = t
			test(p)
		})
	}
	inTab("empty, busy, paused, hidden, frozen and gone", testFreshness)
	inTab("two replicas", testReplicas)
	inTab("the admin key, over TLS", func(p page) { testAdminKey(p, certified) })
}

func testFreshness(p page) {
	provider, url := provide(p.T, weirtest.Config{})
	var spares strings.Builder
	for i := range 12 {
		fmt.Fprintf(&spares, "  spare-%02d: {provider: p}\n", i)
	}
	gateway := serve(p.T, `
providers: {p: {base_url: %q, api_key: sk-0123456789}}
routes: {"it's": {models: [main]}}
models:
  main: {provider: p, price: {input: 2, output: 8}, limits: {rpm: 60, burst: 60}}
%s`, url, spares.String())
	p.do(chromedp.Navigate(gateway.url))
	p.says("#headline", "No calls yet.")
	p.says("#first-call", gateway.url+"/v1,")
	p.look("empty")

	// The example works as a shell reads it. Its first argument is the URL, and its last the body.
	example, _ := chromedp.Run(p.ctx, chromedp.TextContent(chromedp.CSS("#example")))
	printed, _ := exec.Command("sh", "-c", `curl() { printf '%s\n' "$@"; }; `+example).Output()
	args := strings.Split(strings.TrimSpace(string(printed)), "\n")
	if status, reply := send(args[0], args[len(args)-1]); status != 200 || !strings.Contains(reply, weirtest.Text(16)) {
		p.Fatalf("%s: status %d: %s", example, status, reply)
	}
	p.poll()
	p.until(`document.querySelector("#first-call").hidden && document.querySelector("#headline").className == "good"`)

	provider.SetScript(weirtest.Always(weirtest.BlackHole()))
	impatient := http.Client{Timeout: 100 * time.Millisecond}
	testenv.Eventually(p, "four callers have hung up", func() bool {
		const body = `{"model":"main","messages":[{"role":"user","content":"Hello."}]}`
		if resp, err := impatient.Post(gateway.url+"/v1/chat/completions", "", strings.NewReader(body)); err == nil {
			resp.Body.Close()
		}
		return provider.Stats().Calls >= 1+4
	})
	p.poll()
	p.says("#headline.bad", "given up by the caller while waiting")
	p.look("hung")

	p.do(chromedp.Focus(chromedp.CSS("#more-models")), chromedp.KeyEvent("\r"))
	p.until(`document.activeElement.querySelector("h3").textContent == "spare-11"`)

	p.do(chromedp.Focus(chromedp.CSS("#pause")), chromedp.KeyEvent(" "))
	p.says("#staleness", "Paused. These figures are")
	p.until(looksStale)
	p.look("paused")
	p.do(chromedp.KeyEvent(" "))
	p.until("!(" + looksStale + ")")

	// A headless tab cannot be hidden, so the page is told that it has been, and that time has passed.
	p.run(`Object.defineProperty(document, "hidden", {value: true, configurable: true})`)
	p.run(`{ const now = Date.now; let skipped = 0; Date.now = () => now() + skipped; window.skip = () => (skipped += 600_000) }`)
	// A poll that was under way makes the figures fresh again, so time is skipped until they are old.
	p.until(`(skip(), document.querySelector("#staleness").textContent.match(/\d (min|h) old/) && ` + looksStale + `)`)
	p.run(`delete document.hidden`)
	p.poll()
	p.until("!(" + looksStale + ")")

	// Nothing outside can stop the gateway's sampler, so the page is given the reply that tells of it.
	p.run(`{ const json = Response.prototype.json
		Response.prototype.json = async function () { return { ...await json.call(this), frozen: true, caveats: ["The charts are frozen."] } } }`)
	p.poll()
	p.says("#notices", "The charts are frozen.")
	p.until(`getComputedStyle(document.querySelector("#rates")).filter == "grayscale(1)"`)
	p.look("frozen")

	gateway.kill()
	p.poll()
	p.says("#staleness.bad", "The gateway is not answering. These figures are")
	p.until(looksStale)
	p.look("gone")
}

func testReplicas(p page) {
	redis := testenv.StartRedis(p.T, testenv.FreePort(p.T))
	_, url := provide(p.T, weirtest.Config{})
	var replicas [2]*process
	for i := range replicas {
		replicas[i] = serve(p.T, `
redis: {url: %q}
admin_key: root
providers: {p: {base_url: %q}}
models: {m: {provider: p, price: {input: 0, output: 10000}, limits: {rpm: 20, burst: 20}}}
clients:
  search: {key: search, budget: {usd: 1000, per: month}}
  trial: {key: trial, budget: {usd: 0.01, per: day}}`, redis.URL(), url)
	}
	for i := range 10 {
		if status, reply := replicas[min(i/3, 1)].chat("m", "X-Api-Key", "search"); status != 200 {
			p.Fatal(reply)
		}
	}
	replicas[0].chat("m", "X-Api-Key", "trial")

	p.do(chromedp.Navigate(strings.Replace(replicas[0].url, "//", "//any:root@", 1)))
	p.says("#scope", "this replica's alone")
	p.says("#headline", "1 of 4 calls went unanswered")
	p.says("#unanswered", "1 refused for a budget (trial)")
	p.says("#models", "10 of 20 requests in the last minute, on all replicas")
	p.says("#spend", "$1.60 of its $1,000.00 a month is spent")
	p.says("#spend", "$1.12 of that was spent before this gateway started, or on other replicas.")
	p.look("replicas")
}

func testAdminKey(p page, certified *httptest.Server) {
	dir := p.TempDir()
	key, _ := x509.MarshalPKCS8PrivateKey(certified.TLS.Certificates[0].PrivateKey)
	write(p.T, dir, "cert.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}))
	write(p.T, dir, "key.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	_, url := provide(p.T, weirtest.Config{})
	setKey := func(key string) {
		write(p.T, dir, "weir.yaml", `{admin_key: %q, tls: {cert_file: cert.pem, key_file: key.pem},
  providers: {p: {base_url: %q}}, models: {m: {provider: p}}}`, key, url)
	}
	setKey("old")
	gateway := start(p.T, dir, "serve", "--listen", "127.0.0.1:0").listening(p.T)
	passwords := p.answerDialogs()

	passwords <- ""
	p.do(chromedp.Navigate(gateway.url))
	p.says("h1", "This page needs the admin key")
	p.look("key-missing")

	passwords <- "guess"
	passwords <- ""
	p.do(chromedp.KeyEvent("\t\r"))
	p.says("h1", "That admin key is wrong")
	p.until(`getComputedStyle(document.querySelector("main")).borderRadius == "12px"`)
	p.look("key-wrong")

	passwords <- "old"
	p.do(chromedp.KeyEvent("\t\r"))
	p.says("#first-call", gateway.url+"/v1,")
	p.until(`location.protocol == "https:"`)

	setKey("new")
	p.says("#staleness", "wants an admin key")
	p.look("key-changed")
	passwords <- "new"
	p.do(chromedp.Focus(chromedp.CSS("#unlock")), chromedp.KeyEvent("\r"))
	p.until(`document.querySelector("#staleness").hidden && document.querySelector("#headline").textContent == "No calls yet."`)
}

// answerDialogs fills in the browser's sign-in dialogs with the passwords that are sent to it, of which an
// empty one cancels. A dialog for which none is ready fails the test.
func (p page) answerDialogs() chan<- string {
	passwords := make(chan string, 2)
	requests := chromedp.Events(p.ctx, fetch.RequestPaused)
	dialogs := chromedp.Events(p.ctx, fetch.AuthRequired)
	if _, err := chromedp.Call(p.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)}); err != nil {
		p.Fatal(err)
	}
	unexpected := make(chan string, 1)
	p.Cleanup(func() {
		if len(unexpected) > 0 {
			p.Error("a sign-in dialog for", <-unexpected)
		}
	})

	// Both loops end with the browser. Their calls fail only for a request that the page has given up.
	go func() {
		for request, err := range requests {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(p.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
		}
	}()
	go func() {
		for dialog, err := range dialogs {
			if err != nil {
				return
			}
			answer := fetch.AuthChallengeResponse{Response: "CancelAuth"}
			if len(passwords) == 0 && len(unexpected) == 0 {
				unexpected <- dialog.Request.URL
			}
			if len(passwords) > 0 {
				if password := <-passwords; password != "" {
					answer = fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: "any", Password: password}
				}
			}
			_, _ = chromedp.Call(p.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: dialog.RequestID, AuthChallengeResponse: &answer})
		}
	}()
	return passwords
}
