package batch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

// What a dry run supposes, having sent nothing.
const (
	supposedOutput = 256 // tokens, where there is no cap
	supposedCall   = 5 * time.Second
)

// load is the rows for one model.
type load struct {
	weir.Model
	weir.Usage
	rows int
}

// DryRun checks every row, and writes an estimate for those that have no result yet.
func (j *Job) DryRun(w io.Writer) error {
	ix, p, err := j.prepare()
	if err != nil {
		return err
	}
	loads, names, bad := map[string]*load{}, label.Set{Most: 100}, 0
	for r, err := range j.rows() {
		switch {
		case err != nil:
			return err
		case ix[keyOf(r.id)].state != pending:
		case r.problem != "":
			bad++
		default:
			name, m, _ := j.firstModel(r.facts.Model)
			if name = names.Of(name); loads[name] == nil {
				loads[name] = &load{Model: m}
			}
			loads[name].add(r)
		}
	}

	fmt.Fprintf(w, "%d rows: %d to send, %d bad, %d done before.\n\n", p.total, p.total-bad-p.answered-p.failed, bad, p.answered+p.failed)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Model\tRows\tInput tokens\tOutput tokens\tCost\tTime\tBound by")
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		l, cost := loads[name], "unpriced"
		if l.Price != nil {
			cost = costText(l.Price.Cost(l.Usage), false)
		}
		took, limit := l.time(j.Concurrency)
		fmt.Fprintf(table, "%q\t%d\t%d\t%d\t%s\t%v\t%s\n", name, l.rows, l.Input, l.Output, cost, took.Round(time.Second), limit)
	}
	table.Flush()
	fmt.Fprintf(w, "\nOutput is each row's cap, or %d tokens without one. Time supposes %v a call, and knows only the configured limits.\n", supposedOutput, supposedCall)
	if bad > 0 {
		return &Incomplete{Cause: fmt.Sprintf("%d of the rows cannot be sent", bad)}
	}
	return nil
}

func (l *load) add(r *row) {
	l.rows++
	l.Input += r.facts.Input
	if r.facts.HasOutput() {
		l.Output += r.facts.Choices * cmp.Or(r.facts.Cap, setting(l.MaxTokens), supposedOutput)
	}
}

// time returns how long the tightest limit makes the rows take, and its name.
func (l *load) time(concurrency int) (took time.Duration, limit string) {
	bound := func(name string, amount, each, atOnce int, period time.Duration) {
		if each == 0 {
			return
		}
		if d := supposedCall + time.Duration(float64(max(0, amount-atOnce))/float64(each)*float64(period)); d > took {
			took, limit = d, name
		}
	}
	slots, rpm, tpm, rpd := setting(l.Limits.Concurrency), setting(l.Limits.RPM), setting(l.Limits.TPM), setting(l.Limits.RPD)
	bound("limits.concurrency", l.rows, slots, slots, supposedCall)
	bound("--concurrency", l.rows, concurrency, concurrency, supposedCall)
	bound("limits.rpm", l.rows, rpm, 1, time.Minute)
	bound("limits.tpm", l.Input+l.Output, tpm, tpm, time.Minute)
	if rpd > 0 {
		bound("limits.rpd", (l.rows-1)/rpd, 1, 0, 24*time.Hour)
	}
	return took, limit
}

func setting(p *int) int { return *cmp.Or(p, new(0)) }
