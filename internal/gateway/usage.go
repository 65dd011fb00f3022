package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/usage"
	usagedisk "github.com/weir/weir/internal/usage/disk"
)

// historyOffNotice is shown for as long as usage cannot be saved, be that a moment or the process's life.
const historyOffNotice = "Usage history is off until it can be saved, and what is new is only in memory"

// Records says what a gateway writes down of its calls. The zero Records writes nothing, as suits a demo
// or a test: its usage is kept only in memory.
type Records struct {
	// History has usage saved, in Redis if one is configured and otherwise under data_dir.
	History bool
	// AccessLog is the path of the access log, or "-" for standard output. Empty means none.
	AccessLog string
}

// openRecords starts the usage history and the access log. Both are closed before the engine's store.
// A history that cannot be saved never stops the gateway from starting.
func (g *Gateway) openRecords(f config.File, records Records, engineStore weir.Store) error {
	if records.AccessLog != "" {
		var err error
		g.accessLog, err = openAccessLog(records.AccessLog, g.log, func(err error) {
			g.report(&g.accessLogFailed, err, "access log not written", "access log written")
		})
		if err != nil {
			return fmt.Errorf("access log: %w", err)
		}
		g.onClose(g.accessLog.close)
	}

	options := usage.Options{Listed: g.isListed, OnChange: g.noteUsageSaved, OnLoss: g.logLostUsage}
	store, inRedis := engineStore.(usage.Store)
	switch {
	case !records.History:
		store = new(usage.Memory)
	case !inRedis:
		folder := usagedisk.In(f.DataDir)
		options.Failing = folder.Check()
		store = folder
	}
	if options.Failing != nil {
		g.noteUsageSaved(options.Failing)
	}
	g.usage = usage.NewRecorder(store, options)
	g.onClose(func() error {
		g.usage.Close()
		return nil
	})
	return nil
}

// record adds an event to the usage history and the access log.
func (g *Gateway) record(e *weir.Event) {
	g.usage.Observe(e)
	if g.accessLog != nil && e.Kind == weir.EventCall {
		g.accessLog.add(e)
	}
}

func (g *Gateway) isListed(model string) bool {
	_, listed := g.settings.Load().Models[model]
	return listed
}

// noteUsageSaved is told why usage cannot be saved, or nil when it can be again.
func (g *Gateway) noteUsageSaved(err error) {
	if err != nil && g.redisLost.err() != nil {
		g.usageUnsaved.cause.Store(&err) // The log has a line for this incident already.
		return
	}
	g.report(&g.usageUnsaved, err, "usage history is off", "usage history is on")
}

func (g *Gateway) logLostUsage(day usage.Day, lost usage.Counts) {
	g.log.Error("usage lost", "day", day.String(), "calls", lost.Calls,
		"input_tokens", lost.Input, "output_tokens", lost.Output, "cost", lost.Cost.String())
}

// serveUsage answers /usage.
func (g *Gateway) serveUsage(w http.ResponseWriter, r *http.Request) {
	query, asCSV, err := parseUsageRequest(r.URL.RawQuery)
	if err != nil {
		refuse(w, r, http.StatusBadRequest, errcode.Invalid, err.Error())
		return
	}
	report, err := g.usage.Report(r.Context(), query)
	if errors.Is(err, usage.ErrTooManyRows) {
		refuse(w, r, http.StatusBadRequest, errcode.Invalid, err.Error())
		return
	}
	if err != nil {
		refuse(w, r, http.StatusServiceUnavailable, errcode.NoHistory, "usage history is off: "+err.Error())
		return
	}
	if err := g.usageUnsaved.err(); err != nil {
		report.Notices = slices.Insert(report.Notices, 0, historyOffNotice+": "+err.Error())
	}

	// Writing fails only if the client has left.
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	if !asCSV {
		h.Set("Content-Type", "application/json")
		_ = report.WriteJSON(w)
		return
	}
	h.Set("Content-Type", "text/csv; charset=utf-8")
	h.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="weir-usage-%v-to-%v.csv"`, query.Since, query.Until))
	if len(report.Notices) > 0 {
		h.Set("X-Weir-Notice", noticeHeader(report.Notices)) // CSV has no place for them.
	}
	_ = report.WriteCSV(w)
}

// noticeHeader returns the first notice as a header's value, and says how many more there are.
func noticeHeader(notices []string) string {
	text := notices[0]
	if more := len(notices) - 1; more > 0 {
		text += fmt.Sprintf(" (and %d more)", more)
	}
	return strconv.QuoteToASCII(text)
}

// parseUsageRequest refuses a parameter that is unknown or repeated. To ignore it would be to give figures
// that seem to answer the question, and do not.
func parseUsageRequest(rawQuery string) (query usage.Query, asCSV bool, err error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return query, false, fmt.Errorf("the query is malformed: %w", err)
	}
	known := []string{"by", "since", "until", "format"}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return query, false, fmt.Errorf("there is no parameter %.40q; they are %s", name, strings.Join(known, ", "))
		}
		if len(values[name]) > 1 {
			return query, false, fmt.Errorf("%s: it is given more than once", name)
		}
	}
	format := cmp.Or(values.Get("format"), "json")
	if format != "json" && format != "csv" {
		return query, false, fmt.Errorf("format: %.40q is not json or csv", format)
	}
	query, err = usage.ParseQuery(values.Get("by"), values.Get("since"), values.Get("until"), usage.DayOf(time.Now()))
	return query, format == "csv", err
}
