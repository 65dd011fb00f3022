package wire

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

var update = flag.Bool("update", false, "write the table of fields into the manual")

const (
	manual = "../../docs/translation.md"
	// The tables are the rest of the page after this line.
	tablesFollow = "<!-- The rest is written by make generate. -->\n"
)

var fateNames = map[ir.Fate]string{ir.Carried: "carried", ir.Dropped: "dropped", ir.Skips: "skips"}

// tableOf returns the fates of one format's fields, with a row for the fields that share the same ones.
func tableOf(from ir.Dialect) string {
	e := from.(format.Format).Endpoints()[0]
	targets := slices.DeleteFunc(dialects(), func(to ir.Dialect) bool {
		other := Target{API: to.(format.Format).Traits().API}
		return to == from || other.API != e.API && other.takesAsItIs(&e)
	})

	var rows []string // the cells after the first, in the order met
	fields := map[string][]string{}
	all := slices.Clone(from.Policy().Fields)
	for _, header := range from.Policy().Headers {
		all = append(all, ir.Field{Name: header, Fate: ir.Dropped})
	}
	for _, field := range all {
		var fates []string
		for _, to := range targets {
			fates = append(fates, fateNames[to.Policy().FateOf(field)])
		}
		row := " " + strings.Join(fates, " | ") + " |"
		if fields[row] == nil {
			rows = append(rows, row)
		}
		fields[row] = append(fields[row], "`"+field.Name+"`")
	}
	slices.Sort(rows)

	var table strings.Builder
	fmt.Fprintf(&table, "\n### From %s\n\n| Field |", from.Policy().Name)
	for _, to := range targets {
		fmt.Fprintf(&table, " To %s |", to.Policy().Name)
	}
	fmt.Fprintf(&table, "\n|---|%s\n", strings.Repeat("---|", len(targets)))
	for _, row := range rows {
		fmt.Fprintf(&table, "| %s |%s\n", strings.Join(fields[row], ", "), row)
	}
	return table.String()
}

func TestTheManualHasThePolicy(t *testing.T) {
	page, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	prose, got, _ := strings.Cut(string(page), tablesFollow)
	var tables []string
	for _, d := range dialects() {
		tables = append(tables, tableOf(d))
	}
	want := strings.Join(tables, "")
	if *update {
		if err := os.WriteFile(manual, []byte(prose+tablesFollow+want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Errorf("%s does not have the policy that the code has; run make generate", manual)
	}
}
