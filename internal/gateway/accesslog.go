package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/usage"
)

const (
	// maxPendingAccessLog is the bytes that may wait to be written: some forty thousand calls.
	maxPendingAccessLog = 16 << 20
	// accessTimeLayout has a fixed width, so that lines sort as text.
	accessTimeLayout = "2006-01-02T15:04:05.000Z"
)

// accessLine is one call in the access log. Its tokens and cost are the sums over its attempts.
type accessLine struct {
	Time      string `json:"time"` // of its arrival, by which the usage history also dates it
	RequestID string `json:"request_id"`
	Client    string `json:"client"`
	Route     string `json:"route"`
	Model     string `json:"model"`
	Provider  string `json:"provider"`
	Operation string `json:"operation"`
	Stream    bool   `json:"stream"`

	Status   int    `json:"status"`
	Outcome  string `json:"outcome"`
	Attempts int    `json:"attempts"`

	WaitMillis       float64 `json:"wait_ms"`
	FirstTokenMillis float64 `json:"first_token_ms,omitempty"`
	DurationMillis   float64 `json:"duration_ms"`

	usage.Tokens
	Cost      weir.USD `json:"cost"`
	Estimated bool     `json:"estimated"`
	Unpriced  bool     `json:"unpriced"`
}

func accessLineOf(e *weir.Event) accessLine {
	outcome := string(e.Verdict)
	if e.Verdict != weir.OK {
		outcome = cmp.Or(e.Reason, outcome)
	}
	passedThrough := e.Operation == "" && e.Verdict == weir.OK // An image or speech has a cost that Weir cannot see.
	millis := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	return accessLine{
		Time:             e.Began.UTC().Format(accessTimeLayout),
		RequestID:        e.RequestID,
		Client:           usage.Name(e.Client),
		Route:            usage.Name(e.Route),
		Model:            usage.Name(e.Model),
		Provider:         usage.Name(e.Provider),
		Operation:        e.Operation,
		Stream:           e.Stream,
		Status:           e.Status,
		Outcome:          outcome,
		Attempts:         e.Attempt,
		WaitMillis:       millis(e.Wait),
		FirstTokenMillis: millis(e.FirstToken),
		DurationMillis:   millis(e.Duration),
		Tokens:           usage.TokensOf(&e.Usage),
		Cost:             e.Usage.Cost,
		Estimated:        e.Usage.Estimated,
		Unpriced:         e.Usage.Unpriced || passedThrough,
	}
}

// accessLog writes a line for each call, through a Sink so that no call waits for it. Every line is either
// written or counted in a warning of the main log. It is safe for concurrent use.
type accessLog struct {
	sink *Sink
	out  io.Writer
	file *logFile // is out, or nil for standard output
	log  *slog.Logger

	// unaccounted counts the lines that have been added, and neither written nor said to be dropped.
	unaccounted atomic.Int64

	// Only the Sink's goroutine touches the rest.
	onChange func(error)
	failing  bool
	failed   int  // lines that could not be written, since writing last worked
	torn     bool // the last write ended inside a line
}

// openAccessLog returns the log at a path, or on standard output if that is "-". onChange is told when
// writing begins to fail, and nil when it works again.
func openAccessLog(path string, log *slog.Logger, onChange func(error)) (*accessLog, error) {
	if path == "-" {
		return newAccessLog(os.Stdout, log, onChange), nil
	}
	file, err := openLogFile(path)
	if err != nil {
		return nil, err
	}
	a := newAccessLog(file, log, onChange)
	a.file = file
	return a, nil
}

func newAccessLog(out io.Writer, log *slog.Logger, onChange func(error)) *accessLog {
	a := &accessLog{out: out, log: log, onChange: onChange}
	a.sink = newSink(a, maxPendingAccessLog, a.sayDropped)
	return a
}

func (a *accessLog) add(e *weir.Event) {
	a.unaccounted.Add(1)
	_ = json.NewEncoder(a.sink).Encode(accessLineOf(e)) // Neither the line nor the Sink can fail.
}

// Write takes whole lines from the Sink, and keeps count of what becomes of them.
func (a *accessLog) Write(lines []byte) (int, error) {
	if len(lines) == 0 {
		return 0, nil
	}
	n, err := a.writeOnNewLine(lines)
	newline := []byte("\n")
	a.unaccounted.Add(-int64(bytes.Count(lines[:n], newline)))
	a.failed += bytes.Count(lines[n:], newline)

	if failing := err != nil; failing != a.failing {
		a.failing = failing
		a.onChange(err)
	}
	if err == nil && a.failed > 0 {
		a.sayDropped(a.failed)
		a.failed = 0
	}
	return n, err
}

// writeOnNewLine first ends a line that a full disk has cut short, so that it spoils no other.
func (a *accessLog) writeOnNewLine(lines []byte) (int, error) {
	if a.torn {
		if _, err := io.WriteString(a.out, "\n"); err != nil {
			return 0, err
		}
	}
	n, err := a.out.Write(lines)
	a.torn = n > 0 && lines[n-1] != '\n'
	return n, err
}

func (a *accessLog) sayDropped(lines int) {
	a.unaccounted.Add(-int64(lines))
	a.log.Warn("access log lines dropped", "lines", lines)
}

// close waits a moment for the last lines to be written, and says how many were not.
func (a *accessLog) close() error {
	a.sink.Close()
	if left := a.unaccounted.Load(); left > 0 {
		a.sayDropped(int(left))
	}
	if a.file == nil {
		return nil
	}
	return a.file.Close()
}
