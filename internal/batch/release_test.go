package batch

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
)

// testdata/7a6dd3b/out.jsonl is what that release had made of in.jsonl when its disk filled up: four
// answers, a row that the provider refused, a bad row, and a torn line. One more row was never sent.
// record.sh, beside it, made it. Never edit or regenerate either file with later code.
func TestTheReleasesOutputIsCarriedOn(t *testing.T) {
	input := readFile(t, "testdata/7a6dd3b/in.jsonl")
	output := readFile(t, "testdata/7a6dd3b/out.jsonl")
	recorded := slices.Collect(strings.Lines(output))
	if len(recorded) != 7 || strings.HasSuffix(output, "\n") {
		t.Fatal("the fixture should have six whole lines and a torn one")
	}
	// The bad row's result is the sixth. It is not kept, since a bad row is judged afresh by every run.
	answers := strings.Join(recorded[:4], "")
	refusal := recorded[4]
	addModels := func(r *rig) {
		r.Config.Models["free"] = weir.Model{Provider: "p"}
		r.Config.Models["picky"] = weir.Model{Provider: "p"}
	}

	scenario(t, "only the rows with no result are sent", input, func(r *rig) {
		addModels(r)
		r.put(r.Output, output)
		r.run(2, "8 rows: 6 answered, 2 failed, 0 left", "$0.8000 + unpriced")
		r.answers(2)
		r.results("[custom_id,error.code]", `["2"] ["7"] ["bad","invalid_row"] ["chat"] ["refused","caller_fault"] ["torn"] ["unpriced"] ["unsent"]`)
		if !strings.HasPrefix(r.output(), answers+refusal) {
			r.Errorf("the release's results were changed:\n%s", r.output())
		}
	})
	scenario(t, "the refused row is sent again when asked", input, func(r *rig) {
		addModels(r)
		r.put(r.Output, output)
		r.RetryFailed = true
		r.run(2, "8 rows: 7 answered, 1 failed, 0 left")
		r.answers(3)
		if !strings.HasPrefix(r.output(), answers) {
			r.Errorf("the release's answers were changed:\n%s", r.output())
		}
	})
	scenario(t, "a fresh run writes the same ids and receipts", input, func(r *rig) {
		addModels(r)
		r.run(2)
		const stable = "[id,custom_id,weir.format,weir.checksum,weir.model,weir.attempts,weir.cost,@keys,response.@keys]"
		var written []string
		for line := range strings.Lines(r.output()) {
			written = append(written, gjson.Get(line, stable).Raw)
		}
		for _, line := range recorded[:6] {
			if want := gjson.Get(line, stable).Raw; !slices.Contains(written, want) {
				r.Errorf("no result is like %s among\n%s", want, strings.Join(written, "\n"))
			}
		}
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
