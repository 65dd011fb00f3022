package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testenv"
)

func TestTheUsageHistoryInABrowser(t *testing.T) {
	t.Parallel()
	const hostile = "=<img src=x onerror=alert(1)>東京"
	// The month that is shown is long over, so the test does not depend on the day or the hour.
	now := time.Now().UTC()
	first := time.Date(now.Year(), now.Month()-2, 1, 0, 0, 0, 0, time.UTC)
	last := first.AddDate(0, 1, -1)

	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "weir-data", "usage"), 0o700); err != nil {
		t.Fatal(err)
	}
	save := func(day time.Time, rows ...string) {
		write(t, dir, "weir-data/usage/"+day.Format(time.DateOnly)+".json", `{"format":1,"rows":[%s]}`, strings.Join(rows, ","))
	}
	var clients []string
	for i := range 20 {
		clients = append(clients, fmt.Sprintf(`{"client":"team-%02d","model":"m","calls":1,"cost":0.5}`, i))
	}
	save(first, clients...)
	save(first.AddDate(0, 0, 1), `{"client":"team-00","model":"`+hostile+`","calls":3,"input_tokens":70,"unpriced_tokens":70}`)
	save(first.AddDate(0, 0, 2), "damaged")
	save(last, `{"client":"team-00","model":"m","calls":1,"cost":5,"estimated_cost":1}`)
	save(last.AddDate(0, 0, 1), `{"client":"too late","calls":1,"cost":100}`)

	p := browse(t, start(t, dir, "serve", "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:"+testenv.FreePort(t)).listening(t).url)
	downloads := t.TempDir()
	allow := browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads}
	if _, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, allow); err != nil {
		t.Fatal(err)
	}
	p.says("#usage-about", "No calls are recorded")

	// All that follows is done by keyboard. A list takes the option whose name is typed.
	p.do(chromedp.Focus(chromedp.CSS("#usage-period")), chromedp.KeyEvent(first.Format("January")))
	p.until(fmt.Sprintf(`document.querySelector("#usage-period").value == %q`, first.Format("January 2006")))
	p.says("#usage-total", "$15.00 + unpriced")
	p.says("#usage-notices", first.AddDate(0, 0, 2).Format(time.DateOnly)+".json")
	p.until(fmt.Sprintf(`(() => {
		const heights = [...document.querySelectorAll("#usage-chart > div")].map((day) => [...day.children].map((part) => part.offsetHeight));
		const [[whole], [estimated, reported]] = [heights[0], heights.at(-1)];
		const near = (height, share) => Math.abs(height - share * whole) <= 1;
		return heights.length == %d && heights.flat().length == 3 && whole > 100 && near(estimated, 0.1) && near(reported, 0.4);
	})()`, last.Day()))

	p.do(chromedp.KeyEvent("\t\t\r"))
	name := fmt.Sprintf("weir-usage-%s-to-%s.csv", first.Format(time.DateOnly), last.Format(time.DateOnly))
	var file []byte
	testenv.Eventually(t, "the CSV is downloaded", func() bool {
		file, _ = os.ReadFile(filepath.Join(downloads, name))
		return len(file) > 0
	})
	rows, err := csv.NewReader(strings.NewReader(string(file))).ReadAll()
	if err != nil || len(rows) != 22 || rows[0][0] != "\uFEFFclient" || rows[21][1] != "'"+hostile {
		t.Errorf("%v: %s", err, file)
	}

	p.do(chromedp.KeyEvent("\t"))
	p.says("#usage-day", "$5.00 · 1 call · $1.00 estimated")
	p.do(chromedp.KeyEvent(kb.Home + kb.ArrowRight))
	p.says("#usage-day", "unpriced · 3 calls · 70 unpriced tokens")

	p.says("#usage-more", "Show the other 6")
	p.do(chromedp.KeyEvent("\t\r"))
	p.says("#usage-table tbody tr:last-child", hostile)
	p.until(`document.activeElement.sectionRowIndex == 15 && !document.querySelector("#usage img")`)
	p.do(chromedp.EmulateViewport(375, 700))
	p.until(fitsItsWindow)

	p.do(chromedp.Focus(chromedp.CSS("#usage-by")), chromedp.KeyEvent(kb.ArrowDown))
	p.says("#usage-table tfoot", "Total of 20 rows")
	p.says("#usage-table tbody tr", "$5.50 + unpriced")
}
