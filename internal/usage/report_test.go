package usage

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

func day(t *testing.T, text string) Day {
	t.Helper()
	d, err := parseDay(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestQueries(t *testing.T) {
	for _, tt := range []struct{ by, since, until, want string }{
		{want: "{[client model] 2028-03-01 2028-03-15}"},
		{by: "day, provider", since: "2028-02", until: "2028-02", want: "{[day provider] 2028-02-01 2028-02-29}"},
		{by: "route", until: "2027-12-24", want: "{[route] 2027-12-01 2027-12-24}"},
		{by: "route", since: "2027-12-24", want: "{[route] 2027-12-24 2028-03-15}"},
		{by: "route", since: "2030-01-02", want: "{[route] 2030-01-02 2030-01-02}"},
		{by: "route", since: "0001-01-01", until: "9999-12", want: "{[route] 0001-01-01 9999-12-31}"},
		{by: "user", want: `by: "user" is not client, model`},
		{by: "day,", want: `by: "" is not`},
		{by: "day,day", want: "by: day is named twice"},
		{since: "2027-02-29", want: `since: "2027-02-29" is not a day`},
		{until: "2028-01-01T00:00:00Z", want: `until: "2028-01-01T00:00:00Z" is not a day`},
		{since: "2028-03-02", until: "2028-03-01", want: "since: 2028-03-02 is after until, which is 2028-03-01"},
	} {
		q, err := ParseQuery(tt.by, tt.since, tt.until, day(t, "2028-03-15"))
		got := fmt.Sprint(q)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, tt.want) {
			t.Errorf("%+v gives %s", tt, got)
		}
	}
}

func TestAMonthIsKeptForThirteenMore(t *testing.T) {
	for today, want := range map[string]string{"2027-01-31": "2025-12-01", "2027-02-01": "2026-01-01", "2027-03-31": "2026-02-01"} {
		if got := OldestKept(day(t, today)); got.String() != want {
			t.Errorf("on %s the oldest day is %v, want %s", today, got, want)
		}
	}
	for d := day(t, "2027-01-01"); d < day(t, "2029-01-01"); d++ {
		if expiry := DayOf(d.Expiry()); OldestKept(expiry-1) > d || OldestKept(expiry) <= d {
			t.Errorf("%v expires on %v, which is not when it ceases to be read", d, expiry)
		}
	}
}

func TestTheSpanHasBothItsEndsAndNothingExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store Memory
		for d := day(t, "2000-01-01"); d <= day(t, "2001-03-01"); d++ {
			_ = store.AddUsage(Batch{Writer: "w", Serial: 1, Day: d, Rows: []Row{{Counts: Counts{Calls: 1}}}})
		}
		time.Sleep(time.Until(day(t, "2001-04-01").Start()))
		for span, want := range map[[2]string]int64{
			{"2000-05-03", "2000-05-03"}: 1,
			{"2000-05-03", "2000-05-20"}: 18,
			{"1990-01-01", "2000-03-10"}: 10,
			{"2001-02-01", "9999-12-31"}: 29,
		} {
			q := Query{By: []Dimension{ByDay}, Since: day(t, span[0]), Until: day(t, span[1])}
			if got := mustRead(t, &store, q).Total.Calls; got != want {
				t.Errorf("%v has %d calls, want %d", span, got, want)
			}
		}
	})
}

// crowded is a Store in which every day is full.
type crowded struct {
	Store
	rows []Row
}

func (c crowded) LoadUsage(Day) (Stored, error) { return Stored{Rows: c.rows}, nil }

func TestAReportIsBounded(t *testing.T) {
	store := crowded{rows: make([]Row, MaxListedRows)}
	for i := range store.rows {
		store.rows[i].Client = fmt.Sprint(i)
	}
	if _, err := Read(t.Context(), store, Query{By: []Dimension{ByDay, ByClient}, Until: DayOf(time.Now())}); !errors.Is(err, ErrTooManyRows) {
		t.Error(err)
	}
}

func TestHowAReportIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var store Memory
		_ = store.AddUsage(Batch{Writer: "w", Serial: 1, Day: DayOf(time.Now()), Rows: []Row{
			{Key{Client: "équipe", Model: "=1+1\x1b[2J\u202e"}, Counts{Calls: 1, Answered: 1, Tokens: Tokens{Input: 3, Output: 4}, UnpricedTokens: 7}},
			{Key{Model: "m", Route: "r"}, Counts{Calls: 2, Failed: 2, Cost: 1000 * weir.Dollar}},
			{Key{Model: "m"}, Counts{Calls: 1, Abandoned: 1, Tokens: Tokens{Input: 9, CacheRead: 5, CacheWrite: 2}, Cost: 1e8, EstimatedCost: 1e8}},
		}})
		report := mustRead(t, &store, Query{By: []Dimension{ByClient, ByModel}, Since: DayOf(time.Now()), Until: DayOf(time.Now())})
		check := func(write func(io.Writer) error, want string) {
			t.Helper()
			var got strings.Builder
			if err := write(&got); err != nil || !strings.HasPrefix(got.String(), want) {
				t.Errorf("%v; got\n%s\nwant\n%s", err, &got, want)
			}
		}

		check(report.WriteTable, `Usage from 2000-01-01 to 2000-01-01 (UTC)

client  model                  calls  failed  abandoned  input  output  unpriced                  cost  estimated
(none)  m                          3       2          1      9       0         0             $1000.001     $0.001
équipe  "=1+1\x1b[2J\u202e"        1       0          0      3       4         7              unpriced     $0.000
total                              4       2          1     12       4         7  unpriced + $1000.001     $0.001
`)
		check(report.WriteCSV, "\uFEFFclient,model,calls,answered,failed,abandoned,input_tokens,cache_read_tokens,cache_write_tokens,"+
			"output_tokens,unpriced_tokens,cost,estimated_cost\r\n"+
			",m,3,0,2,1,9,5,2,0,0,1000.001,0.001\r\n"+
			"\"équipe\",\"'=1+1\x1b[2J\u202e\",1,1,0,0,3,0,0,4,7,unpriced,0.00\r\n")
		check(report.WriteJSON, `{"by":["client","model"],"since":"2000-01-01","until":"2000-01-01","kept_since":"1998-12-01","rows":[`+
			`{"client":"","model":"m","calls":3,"answered":0,"failed":2,"abandoned":1,"input_tokens":9,"cache_read_tokens":5,`+
			`"cache_write_tokens":2,"output_tokens":0,"unpriced_tokens":0,"cost":1000.001,"estimated_cost":0.001},`)
	})
}

func TestAnswersWithNoTokensAreNotShownAsFree(t *testing.T) {
	for want, counts := range map[string]Counts{
		"unknown": {Calls: 1, Answered: 1},
		"$0.00":   {Calls: 1, Failed: 1},
	} {
		cells := counts.cells(2)
		if cost := cells[len(cells)-2]; cost != want {
			t.Errorf("%+v costs %s, want %s", counts, cost, want)
		}
	}
}
