package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

const (
	postTimeout = 10 * time.Second
	maxSummary  = 1000    // bytes, which is within PagerDuty's limit
	maxDrained  = 4 << 10 // bytes of a reply that are read, so that its connection can be used again

	pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"
)

// The kinds of target.
const (
	Slack     = "slack"
	PagerDuty = "pagerduty"
	Webhook   = "webhook"
)

// Target is where alerts go. Its kind decides the form in which they are posted. Targets are compared by
// value, so one that a reload leaves as it was keeps its queue.
type Target struct {
	// Kind is Slack, PagerDuty or Webhook.
	Kind string `yaml:"kind"`
	// URL is where alerts are posted. For Slack it is itself the secret. For PagerDuty it may be empty.
	URL string `yaml:"url" secret:"true"`
	// RoutingKey is the key of a PagerDuty integration.
	RoutingKey string `yaml:"routing_key" secret:"true"`
}

// client follows no redirect, which could carry a routing key elsewhere. Only tests replace its transport.
var client = &http.Client{
	Timeout:       postTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Test sends an alert and its end, with no retries.
func (t Target) Test(ctx context.Context) error {
	now := time.Now()
	a := Alert{
		ID:       "weir-test",
		Status:   statusFiring,
		Kind:     "test",
		Subject:  "test",
		Severity: severityInfo,
		Summary:  "This is a test of Weir's alerts. Nothing is wrong.",
		Since:    now,
		Time:     now,
	}
	if _, err := t.post(ctx, a); err != nil {
		return err
	}
	if t.Kind == Slack {
		return nil // A message in a channel leaves no incident to close.
	}
	a.Status = statusResolved
	a.Summary = "The test is over."
	_, err := t.post(ctx, a)
	return err
}

// retryAdvice says whether a post that has failed is worth another try.
type retryAdvice struct {
	allowed bool
	after   time.Duration // the wait that the server asked for, if any
}

// post makes one try. Its errors never quote the URL, which may be a secret.
func (t Target) post(ctx context.Context, a Alert) (retryAdvice, error) {
	endpoint := cmp.Or(t.URL, pagerDutyURL)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(t.body(a)))
	if err != nil {
		return retryAdvice{}, errors.New("the URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")

	resp, err := client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return retryAdvice{allowed: true}, err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxDrained)

	status := resp.StatusCode
	if status >= 200 && status < 300 {
		return retryAdvice{}, nil
	}
	retry := retryAdvice{
		allowed: status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout,
		after:   fault.Judge(status, resp.Header, nil, time.Now(), nil).Wait,
	}
	return retry, fmt.Errorf("status %s", resp.Status)
}

// body returns a as JSON, in the form that t takes.
func (t Target) body(a Alert) []byte {
	// The cut may fall inside a character, whose remains are then dropped.
	a.Summary = strings.ToValidUTF8(a.Summary[:min(len(a.Summary), maxSummary)], "")

	var message any
	switch t.Kind {
	case Slack:
		message = slackMessage(a)
	case PagerDuty:
		message = pagerDutyEvent(a, t.RoutingKey)
	default:
		message = a
	}
	body, _ := json.Marshal(message) // Strings and times always encode.
	return body
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessage is plain text. A summary can quote a model's name that a caller made up, which must not
// become a link or a mention such as <!channel>.
func slackMessage(a Alert) map[string]any {
	return map[string]any{
		"text":         "Weir: " + slackEscaper.Replace(a.Summary),
		"mrkdwn":       false,
		"unfurl_links": false,
	}
}

// pagerDutyEvent is for version 2 of the Events API, which merges the events that share a dedup_key.
func pagerDutyEvent(a Alert, routingKey string) map[string]any {
	event := map[string]any{"routing_key": routingKey, "dedup_key": a.ID}
	if a.Status == statusResolved {
		event["event_action"] = "resolve"
		return event
	}
	host, _ := os.Hostname()
	event["event_action"] = "trigger"
	event["payload"] = map[string]any{
		"summary":   a.Summary,
		"source":    cmp.Or(host, "weir"),
		"severity":  a.Severity,
		"timestamp": a.Since,
		"component": a.Subject,
		"class":     a.Kind,
	}
	return event
}
