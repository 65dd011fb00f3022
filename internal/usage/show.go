package usage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/sheet"
)

// jsonRow is a group as JSON has it. A name that is not grouped by is left out, and an empty one is not.
type jsonRow struct {
	Day      *string `json:"day,omitempty"`
	Client   *string `json:"client,omitempty"`
	Model    *string `json:"model,omitempty"`
	Route    *string `json:"route,omitempty"`
	Provider *string `json:"provider,omitempty"`
	Counts
}

func (row *jsonRow) setName(d Dimension, name string) {
	switch d {
	case ByDay:
		row.Day = &name
	case ByClient:
		row.Client = &name
	case ByModel:
		row.Model = &name
	case ByRoute:
		row.Route = &name
	case ByProvider:
		row.Provider = &name
	}
}

// WriteJSON writes the report as one object. Its lists are never null.
func (r *Report) WriteJSON(w io.Writer) error {
	rows := make([]jsonRow, len(r.Groups))
	for i, group := range r.Groups {
		rows[i].Counts = group.Counts
		for j, d := range r.By {
			rows[i].setName(d, group.Names[j])
		}
	}
	return json.NewEncoder(w).Encode(struct {
		Query
		KeptSince Day       `json:"kept_since"`
		Rows      []jsonRow `json:"rows"`
		Total     Counts    `json:"total"`
		Notices   []string  `json:"notices"`
	}{r.Query, r.KeptSince, rows, r.Total, append([]string{}, r.Notices...)})
}

// WriteCSV writes the groups for a spreadsheet. There is no row for the total, which a sum would count again.
func (r *Report) WriteCSV(w io.Writer) error {
	out := sheet.NewWriter(w)
	// The Writer keeps its first error for Flush.
	_ = out.Write(append(r.dimensionNames(),
		"calls", "answered", "failed", "abandoned",
		"input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "unpriced_tokens",
		"cost", "estimated_cost"))
	for _, g := range r.Groups {
		cells := append([]string{}, g.Names...)
		counts := []int64{g.Calls, g.Answered, g.Failed, g.Abandoned, g.Input, g.CacheRead, g.CacheWrite, g.Output, g.UnpricedTokens}
		for _, n := range counts {
			cells = append(cells, strconv.FormatInt(n, 10))
		}
		cost := cmp.Or(g.whyNoCost(), strings.TrimPrefix(g.Cost.String(), "$"))
		estimated := strings.TrimPrefix(g.EstimatedCost.String(), "$")
		_ = out.Write(append(cells, cost, estimated))
	}
	return out.Flush()
}

func (r *Report) dimensionNames() []string {
	var names []string
	for _, d := range r.By {
		names = append(names, string(d))
	}
	return names
}

// WriteTable writes the groups and their total for a terminal.
func (r *Report) WriteTable(w io.Writer) error {
	span := fmt.Sprintf("from %v to %v (UTC)", r.Since, r.Until)
	if len(r.Groups) == 0 {
		_, err := fmt.Fprintf(w, "No usage %s.\n", span)
		return err
	}

	lines := [][]string{append(r.dimensionNames(), "calls", "failed", "abandoned", "input", "output", "unpriced", "cost", "estimated")}
	decimals := r.decimals()
	for _, group := range r.Groups {
		var names []string
		for _, name := range group.Names {
			names = append(names, printable(name))
		}
		lines = append(lines, append(names, group.cells(decimals)...))
	}
	total := make([]string, len(r.By))
	total[0] = "total"
	lines = append(lines, append(total, r.Total.cells(decimals)...))

	_, err := fmt.Fprintf(w, "Usage %s\n\n%s", span, align(lines, len(r.By)))
	return err
}

// cells returns the figures of a line of the table. A cost that leaves out unpriced tokens says so.
func (c *Counts) cells(decimals int) []string {
	var cells []string
	for _, n := range []int64{c.Calls, c.Failed, c.Abandoned, c.Input, c.Output, c.UnpricedTokens} {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	dollars := func(amount weir.USD) string {
		return amount.String() + strings.Repeat("0", decimals-decimalsOf(amount))
	}
	cost := dollars(c.Cost)
	if c.UnpricedTokens > 0 {
		cost = "unpriced + " + cost
	}
	return append(cells, cmp.Or(c.whyNoCost(), cost), dollars(c.EstimatedCost))
}

// whyNoCost returns the word to show in place of a cost of zero that does not mean free, or else "".
func (c *Counts) whyNoCost() string {
	onlyPassedThrough := c.Answered > 0 && c.Tokens == Tokens{}
	switch {
	case c.Cost > 0:
		return ""
	case c.UnpricedTokens > 0:
		return "unpriced"
	case onlyPassedThrough:
		return "unknown"
	}
	return ""
}

// decimals returns how many it takes to write every amount exactly. A total needs no more than its parts.
func (r *Report) decimals() (most int) {
	for _, group := range r.Groups {
		most = max(most, decimalsOf(group.Cost), decimalsOf(group.EstimatedCost))
	}
	return most
}

func decimalsOf(amount weir.USD) int {
	_, fraction, _ := strings.Cut(amount.String(), ".")
	return len(fraction)
}

// printable returns a name that cannot move a terminal's cursor, or change the direction of its text.
func printable(name string) string {
	if name == "" {
		return "(none)"
	}
	quoted := strconv.Quote(name)
	if needsNoEscapes := quoted[1:len(quoted)-1] == name; needsNoEscapes {
		return name
	}
	return quoted
}

// align lays lines out in columns, of which so many are flush left and the rest flush right.
func align(lines [][]string, left int) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	for _, line := range lines {
		for i, cell := range line {
			if i < left {
				fmt.Fprintf(&out, "%-*s  ", widths[i], cell)
			} else {
				fmt.Fprintf(&out, "  %*s", widths[i], cell)
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}
