package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/dialect"
)

const (
	maxQueued   = 256
	maxTries    = 10 // over about six minutes
	maxSummary  = 1000
	spacing     = time.Second // Slack takes one a second
	sendTimeout = 10 * time.Second

	pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"
)

// The kinds of target.
const (
	Slack     = "slack"
	PagerDuty = "pagerduty"
	Webhook   = "webhook"
)

// Target is where alerts go.
type Target struct {
	Kind string `yaml:"kind"`
	// URL is itself the secret, for Slack. PagerDuty's has a default.
	URL        string `yaml:"url" secret:"true"`
	RoutingKey string `yaml:"routing_key" secret:"true"`
}

// client follows no redirect, which could carry a routing key elsewhere. Only tests replace it.
var client = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// sender delivers one target's alerts, in order.
type sender struct {
	Target
	queue chan Alert
	done  chan struct{}
}

func (s *sender) run(ctx context.Context, log *slog.Logger) {
	defer close(s.done)
	var wall clock.Clock
	var last time.Time
	for a := range s.queue {
		wait := spacing - time.Since(last)
		for try := 1; wall.Sleep(ctx, wait); try++ {
			hint, again, err := s.post(ctx, a)
			if last = time.Now(); err == nil {
				break
			}
			if !again || try == maxTries {
				log.Warn("alert not delivered", "kind", s.Kind, "alert", a.ID, "tries", try, "cause", err)
				break
			}
			wait = min(max(hint, time.Second<<(try-1)), 2*time.Minute)
		}
	}
}

// Test sends an alert and its end, with no retries.
func (t Target) Test(ctx context.Context) error {
	now := time.Now()
	a := Alert{"weir-test", "firing", "test", "test", "info", "This is a test of Weir's alerts. Nothing is wrong.", now, now}
	if _, _, err := t.post(ctx, a); err != nil {
		return err
	}
	if a.Status, a.Summary = "resolved", "The test is over."; t.Kind == Slack {
		return nil
	}
	_, _, err := t.post(ctx, a)
	return err
}

// post makes one try. Its errors never quote the URL.
func (t Target) post(ctx context.Context, a Alert) (hint time.Duration, again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cmp.Or(t.URL, pagerDutyURL), bytes.NewReader(t.body(a)))
	if err != nil {
		return 0, false, errors.New("the URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return 0, true, e.Err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	if status := resp.StatusCode; status/100 != 2 {
		again = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
		return dialect.Judge(status, resp.Header, nil, time.Now(), nil).Wait, again, fmt.Errorf("status %s", resp.Status)
	}
	return 0, false, nil
}

var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (t Target) body(a Alert) []byte {
	a.Summary = strings.ToValidUTF8(a.Summary[:min(len(a.Summary), maxSummary)], "")
	var v any = a
	switch t.Kind {
	case Slack:
		v = map[string]any{"text": "Weir: " + slackText.Replace(a.Summary), "mrkdwn": false, "unfurl_links": false}
	case PagerDuty:
		host, _ := os.Hostname()
		event := map[string]any{"routing_key": t.RoutingKey, "dedup_key": a.ID, "event_action": "resolve"}
		if v = event; a.Status == "firing" {
			event["event_action"] = "trigger"
			event["payload"] = map[string]any{
				"summary": a.Summary, "source": cmp.Or(host, "weir"), "severity": a.Severity, "timestamp": a.Since, "component": a.Subject, "class": a.Kind,
			}
		}
	}
	b, _ := json.Marshal(v) // strings and times always encode
	return b
}
