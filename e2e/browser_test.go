package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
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
	// requestsMayFail is set by a test that stops or locks what the page asks.
	requestsMayFail *atomic.Bool
}

// browserStartTimeout replaces chromedp's default, which a busy machine can miss.
const browserStartTimeout = 2 * time.Minute

func browse(t *testing.T, url string, more ...chromedp.ExecAllocatorOption) page {
	testenv.Need(t, "chromium")
	path, _ := exec.LookPath("chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(browserStartTimeout),
	)
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	p := page{T: t, ctx: ctx, requestsMayFail: new(atomic.Bool)}
	done := make(chan struct{})
	p.do(chromedp.EmulateViewport(1200, 800))
	messages := chromedp.Console(ctx)
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if expected := p.requestsMayFail.Load() && strings.HasPrefix(message.Text, "Failed to load resource"); !expected {
				t.Errorf("the console has %+v", message)
			}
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

// run evaluates JavaScript for its effect.
func (p page) run(script string) {
	p.Helper()
	if _, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](script+"; true")); err != nil {
		p.Fatal(err)
	}
}

func (p page) emulateScheme(scheme string) {
	p.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.Fatal(err)
	}
}

// look checks that the page fits a phone. If WEIR_SCREENSHOTS names a folder, it also saves pictures of the
// page there, at two widths and in both schemes.
func (p page) look(name string) {
	p.Helper()
	folder := os.Getenv("WEIR_SCREENSHOTS")
	for _, width := range []int64{375, 1280} {
		p.do(chromedp.EmulateViewport(width, 800))
		p.until(fitsItsWindow)
		if folder == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			p.emulateScheme(scheme)
			time.Sleep(300 * time.Millisecond) // The charts are drawn again.
			picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			if err != nil {
				p.Fatal(err)
			}
			write(p.T, folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme), "%s", picture)
		}
	}
}
