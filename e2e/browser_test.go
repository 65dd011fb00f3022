package e2e

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv"
)

// page is a tab of a real Chromium. Whatever it writes to its console fails the test, and so do
// scripts' errors and requests that the page's policy blocks.
type page struct {
	*testing.T
	ctx context.Context
}

// browserStartTimeout replaces chromedp's default, which a busy machine can miss.
const browserStartTimeout = 2 * time.Minute

func browse(t *testing.T, url string) page {
	testenv.Need(t, "chromium")
	path, _ := exec.LookPath("chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(browserStartTimeout),
	)
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	p := page{t, ctx}
	done := make(chan struct{})
	p.do(chromedp.EmulateViewport(1200, 800))
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("the console has %+v", message)
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		cancel()
		<-done
	})
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

// until waits for a JavaScript expression to hold.
func (p page) until(expression string) {
	p.Helper()
	testenv.Eventually(p, expression, func() bool {
		holds, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("!!("+expression+")"))
		time.Sleep(50 * time.Millisecond) // This only spaces the polls, to leave the browser time to work.
		return holds
	})
}

func (p page) says(selector, text string) {
	p.Helper()
	p.until("document.querySelector(" + strconv.Quote(selector) + ").textContent.includes(" + strconv.Quote(text) + ")")
}

const fitsItsWindow = "document.documentElement.scrollWidth <= innerWidth"

func TestDashboard(t *testing.T) {
	t.Parallel()
	demo := start(t, t.TempDir(), "demo", "--serve", "--listen", "127.0.0.1:0").listening(t)
	p := browse(t, demo.url)
	p.says("#headline", "Every call is being answered")
	p.until(`document.querySelectorAll(".model canvas").length == 15`)

	// By keyboard: past Pause, to the fourth state of the first provider.
	p.do(chromedp.KeyEvent(strings.Repeat("\t", 5) + "\r"))
	p.until(`document.activeElement.textContent == "down" && document.activeElement.ariaPressed == "true"`)
	p.says("#headline", "large is down")

	const hostile = "<img src=x onerror=alert(1)>"
	demo.chat(hostile)
	p.says("#models", hostile)
	p.says("#spend", hostile)
	p.until(`document.images.length == 1`)
	p.do(chromedp.Focus(chromedp.CSS("summary")), chromedp.KeyEvent("\r"))
	p.says("details[open]", "went on to")

	p.do(chromedp.Click(chromedp.CSS("#switches button")), chromedp.EmulateViewport(360, 700))
	p.until(fitsItsWindow)
	for scheme, background := range map[string]string{"dark": "rgb(14, 21, 24)", "light": "rgb(244, 246, 247)"} {
		if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}); err != nil {
			t.Fatal(err)
		}
		p.until(`getComputedStyle(document.body).backgroundColor == "` + background + `"`)
	}
	p.until(`performance.getEntriesByType("resource").every((r) => r.name.startsWith(location.origin))`)
	p.until(`document.querySelector(".model .state").textContent != "Breaker open"`)
}
