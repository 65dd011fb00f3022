package batch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

// What a dry run supposes, having sent nothing.
const (
	supposedOutput = 256 // tokens, where there is no cap
	supposedCall   = 5 * time.Second
)

// maxModelsShown bounds the lines of the estimate, since a wildcard lets each row name another model.
const maxModelsShown = 100

// workload is the rows that would go to one model first.
type workload struct {
	model weir.Model
	rows  int
	usage weir.Usage // with its cost
}

// DryRun checks every row, and writes an estimate for those that have no result yet.
func (j *Job) DryRun(w io.Writer) error {
	ix, earlier, err := j.prepare()
	if err != nil {
		return err
	}
	workloads, bad, err := j.workloads(ix)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%d rows: %d to send, %d bad, %d done before.\n\n", earlier.total, earlier.left()-bad, bad, earlier.done())
	if j.spreadsheet != nil {
		j.showFirstPrompt(w)
	}
	j.writeEstimates(w, workloads)
	if bad > 0 {
		return &Incomplete{Cause: fmt.Sprintf("%d of the rows cannot be sent", bad)}
	}
	return nil
}

// showFirstPrompt shows what the model would be asked for a spreadsheet's first row.
func (j *Job) showFirstPrompt(w io.Writer) {
	for first, err := range j.sheetRows() {
		if err != nil {
			return // The input has been read whole, so it has changed since, and the next run will say how.
		}
		system, prompt := j.spreadsheet.fill(first.Cells)
		if system != "" {
			fmt.Fprintf(w, "The system prompt for line %d:\n\n%s\n\n", first.Line, printable(system))
		}
		fmt.Fprintf(w, "The prompt for line %d:\n\n%s\n\n", first.Line, printable(prompt))
		return
	}
}

// printable escapes the characters in text that a terminal would take for commands.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&b, `\x%02x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// workloads sorts the rows that are not done by their model, and counts those that cannot be sent.
func (j *Job) workloads(ix index) (byModel map[string]*workload, bad int, err error) {
	byModel = map[string]*workload{}
	names := label.Set{Most: maxModelsShown}
	for r, err := range j.rows() {
		if err != nil {
			return nil, 0, err
		}
		if ix[digestOf(r.id)].done {
			continue
		}
		if r.problem != "" {
			bad++
			continue
		}
		name, model, _ := j.firstModel(r.request.Model)
		name = names.Of(name)
		if byModel[name] == nil {
			byModel[name] = &workload{model: model}
		}
		byModel[name].add(r, j.firstPrice(r.request.Model, r.request.Input))
	}
	return byModel, bad, nil
}

func (j *Job) writeEstimates(w io.Writer, workloads map[string]*workload) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Model\tRows\tInput tokens\tOutput tokens\tCost\tTime\tBound by")
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		l := workloads[name]
		cost := costText(l.usage.Cost, l.usage.Unpriced)
		took, limit := l.duration(j.Concurrency)
		fmt.Fprintf(table, "%q\t%d\t%d\t%d\t%s\t%v\t%s\n", name, l.rows, l.usage.Input, l.usage.Output, cost, took.Round(time.Second), limit)
	}
	table.Flush()
	fmt.Fprintf(w, "\nOutput is each row's cap, or %d tokens without one. Time supposes %v a call, and knows only the configured limits.\n", supposedOutput, supposedCall)
}

// add counts a row at its price, which is nil if it has none.
func (l *workload) add(r *row, price *weir.Price) {
	tokens := weir.Usage{Input: r.request.Input}
	if r.request.HasOutput() {
		tokens.Output = r.request.Choices * cmp.Or(outputCap(&l.model, r.request.Cap), supposedOutput)
	}
	l.rows++
	l.usage.Input += tokens.Input
	l.usage.Output += tokens.Output
	if price == nil {
		l.usage.Unpriced = true
		return
	}
	l.usage.Cost += price.Cost(tokens)
}

// bound is a limit as it bears on a workload: of an amount, a burst goes at once, and the rest goes
// at so much in each period.
type bound struct {
	name      string
	amount    int
	burst     int
	perPeriod int // zero if the limit is not set
	period    time.Duration
}

// duration returns how long the tightest limit makes the rows take, and its name.
func (l *workload) duration(concurrency int) (took time.Duration, limit string) {
	slots := valueOrZero(l.model.Limits.Concurrency)
	rpm := valueOrZero(l.model.Limits.RPM)
	tpm := valueOrZero(l.model.Limits.TPM)
	bounds := []bound{
		{name: "limits.concurrency", amount: l.rows, burst: slots, perPeriod: slots, period: supposedCall},
		{name: "--concurrency", amount: l.rows, burst: concurrency, perPeriod: concurrency, period: supposedCall},
		{name: "limits.rpm", amount: l.rows, burst: 1, perPeriod: rpm, period: time.Minute},
		{name: "limits.tpm", amount: l.usage.Input + l.usage.Output, burst: tpm, perPeriod: tpm, period: time.Minute},
	}
	if rpd := valueOrZero(l.model.Limits.RPD); rpd > 0 {
		// A day's calls can all go at once, so what counts is the number of whole days to wait.
		days := (l.rows - 1) / rpd
		bounds = append(bounds, bound{name: "limits.rpd", amount: days, perPeriod: 1, period: 24 * time.Hour})
	}

	for _, b := range bounds {
		if b.perPeriod == 0 {
			continue
		}
		periods := float64(max(0, b.amount-b.burst)) / float64(b.perPeriod)
		lastBegins := time.Duration(periods * float64(b.period))
		if lastEnds := lastBegins + supposedCall; lastEnds > took {
			took = lastEnds
			limit = b.name
		}
	}
	return took, limit
}

func valueOrZero(p *int) int {
	if p == nil {
		return 0
	}
	return *p
}
