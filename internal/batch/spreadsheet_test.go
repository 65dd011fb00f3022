package batch

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// sheetScenario is a scenario whose input is a spreadsheet with a column "text", and whose job has a table.
func sheetScenario(t *testing.T, name, input string, f func(*rig)) {
	scenario(t, name, input, func(r *rig) {
		r.Sheet = Sheet{Prompt: "Say {text}", Model: "m", Table: filepath.Join(filepath.Dir(r.Input), "table.csv")}
		f(r)
	})
}

// table returns the table's rows, with their cells joined by bars, and "whole" for the provider's whole answer.
func (r *rig) table() []string {
	r.Helper()
	text := strings.TrimPrefix(readFile(r.T, r.Sheet.Table), "\ufeff")
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		r.Fatal(err)
	}
	var rows []string
	for _, cells := range records {
		rows = append(rows, strings.ReplaceAll(strings.Join(cells, "|"), weirtest.Text(16), "whole"))
	}
	return rows
}

// wantTable checks how each of the table's rows begins.
func (r *rig) wantTable(starts ...string) {
	r.Helper()
	if got := r.table(); !slices.EqualFunc(got, starts, strings.HasPrefix) {
		r.Errorf("got  %q\nwant %q", got, starts)
	}
}

func TestSpreadsheets(t *testing.T) {
	const clean = "id,text\n1,\"a, {id}\nb\"\n2,é\n"
	sheetScenario(t, "what is sent", clean, func(r *rig) {
		r.Sheet.Prompt = `{{"n": {ID}}} { text }`
		r.Sheet.System = "Row {id}"
		r.Concurrency = 1
		var sent []string
		r.provider.SetScript(func(c weirtest.Call) (f weirtest.Fault) {
			sent = append(sent, gjson.GetBytes(c.Body, "messages").Raw)
			return f
		})
		r.want(r.DryRun(&r.said), 0, "2 to send", "system prompt for line 2:\n\nRow 1\n", "\n\n{\"n\": 1} a, {id}\nb\n")
		if left, _ := os.ReadDir(filepath.Dir(r.Input)); len(left) != 1 {
			r.Errorf("a dry run left %v", left)
		}
		r.run(0, "2 rows have a whole answer")
		want := `[{"role":"system","content":"Row 2"},{"role":"user","content":"{\"n\": 2} é"}]`
		if len(sent) != 2 || sent[1] != want {
			r.Errorf("sent %s", sent)
		}
		r.wantTable("id|text|answer|error", "1|a, {id}\nb|whole|", "2|é|whole|")
	})
	sheetScenario(t, "saving it again changes nothing", clean, func(r *rig) {
		r.run(0)
		r.put(r.Input, "\ufeffTitle;;\r\n\r\nid;TEXT;\r\n1;\"a, {id}\r\nb\";\r\n;;\r\n2;é;\r\n")
		r.run(0, "This run did 0", "in:3: this is the header")
		r.wantTable("id|TEXT|answer|error", "1|a, {id}\nb|whole|", "2|é|whole|")
	})
	for name, change := range map[string]func(*Sheet){
		"prompt":        func(s *Sheet) { s.Prompt += "!" },
		"system prompt": func(s *Sheet) { s.System = "Be brief" },
		"model":         func(s *Sheet) { s.Model = "n" },
	} {
		sheetScenario(t, "another "+name+" changes the rows", clean, func(r *rig) {
			r.Config.Models["n"] = r.Config.Models["m"]
			r.run(0)
			change(&r.Sheet)
			r.run(1, `in:4: row "2"`, "--redo-changed", "--prompt")
			r.RedoChanged = true
			r.run(0, "This run did 2")
			r.results("custom_id", "1 2")
		})
	}
	for api, url := range map[weir.API]string{weir.Anthropic: "http://localhost", weir.Gemini: "http://localhost"} {
		sheetScenario(t, fmt.Sprint("a model of ", api), "text\na\n", func(r *rig) {
			r.Config.Providers["p"] = weir.Provider{API: api, BaseURL: url, APIKey: "key"}
			r.Sheet.System = "Be brief"
			r.run(0)
			r.wantTable("text|answer|error", "a|whole|")
		})
	}
	sheetScenario(t, "mistakes cost nothing", clean, func(r *rig) {
		for prompt, says := range map[string]string{
			"{text} {body}":     `no column is named "body"; the columns on line 1 are "id", "text"`,
			"{{text}}":          "no {column} in single braces",
			`{text} {"a": "b"}`: "character 8",
		} {
			r.Sheet.Prompt = prompt
			r.run(1, says)
		}
		r.Sheet = Sheet{Prompt: "{text}", Model: "x"}
		r.run(1, `--model: the configuration has no model or route "x"`)
		r.Sheet.Model = "m"
		r.put(r.Input, "text\n"+strings.Repeat("a\n", 500)+"\"b\n")
		r.run(1, "in:502: cell 1 opens a quote")
		if calls := r.provider.Stats().Calls; calls > 0 {
			r.Errorf("%d calls", calls)
		}
	})
}

func TestTable(t *testing.T) {
	var numbered strings.Builder
	for i := range 100 {
		fmt.Fprintln(&numbered, i)
	}
	sheetScenario(t, "in order, and also when the job stops or has nothing to do", "text\n"+numbered.String(), func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(1500*time.Millisecond, cancel)
		r.want(r.Job.Run(ctx, &r.said), 3, `8 rows have a whole answer in "answer", and "error" says why 92 do not`)
		if rows := r.table(); rows[1] != "0|whole|" || !strings.HasPrefix(rows[100], "99||no result yet") {
			r.Errorf("%q", rows)
		}
		r.run(0)

		// The results are reversed, and each is given its id for an answer.
		var results []string
		for line := range strings.Lines(r.output()) {
			results = append(results, strings.Replace(line, weirtest.Text(16), gjson.Get(line, "custom_id").Str, 1))
		}
		slices.Reverse(results)
		r.put(r.Output, strings.Join(results, ""))
		r.run(0, "This run did 0")
		want := []string{"text|answer|error"}
		for i := range 100 {
			want = append(want, fmt.Sprintf("%d|%d|", i, i+1))
		}
		r.wantTable(want...)
	})
	sheetScenario(t, "rows that fail", "id,text\n1,a\n2,b,c\n3,\n4,d\n", func(r *rig) {
		r.Sheet.Prompt = "{text}"
		r.Concurrency = 1
		r.provider.SetScript(weirtest.Always(weirtest.Status(400)).First(1))
		r.run(2, "in:3: the row has 3 cells", "in:4: the prompt is empty")
		r.wantTable("id|text|answer|error", "1|a||caller_fault: ", "2|b,c||invalid_row: line 3", "3|||invalid_row: line 4", "4|d|whole|")
	})
	sheetScenario(t, "no formulas, and no column lost", "=id,text,Answer,,\n@a,+b,-1,note,\n", func(r *rig) {
		r.run(0, `"answer_2"`)
		r.put(r.Output, strings.Replace(r.output(), weirtest.Text(16), "=1+1", 1))
		r.run(0)
		r.wantTable("'=id|text|Answer||answer_2|error_2", "'@a|'+b|-1|note|'=1+1|")
	})
	sheetScenario(t, "a row that changes during the run gets no answer", "text\na\n", func(r *rig) {
		time.AfterFunc(time.Second/2, func() { r.put(r.Input, "text\nb\n") })
		r.run(0)
		r.wantTable("text|answer|error", "b||the row has changed")
	})
	sheetScenario(t, "with tabs", "text\na\n", func(r *rig) {
		r.Sheet.Table += ".tsv"
		r.run(0)
		if text := readFile(r.T, r.Sheet.Table); !strings.HasPrefix(text, "\ufefftext\tanswer\terror\r\na\t") {
			r.Errorf("%q", text)
		}
	})
	sheetScenario(t, "other files are left alone", "text\na\n", func(r *rig) {
		table := r.Sheet.Table
		for path, says := range map[string]string{
			r.Input:               "not be the input",
			r.Output:              "not be the output",
			filepath.Dir(r.Input): "a regular file",
			table + ".xlsx":       "written as CSV",
			table + "/no/t.csv":   "cannot be written",
		} {
			r.Sheet.Table = path
			r.run(1, says)
		}
		r.Sheet.Table = table
		for _, text := range []string{"notes", "text\na\n", "question,answer,error\n", "text,answer,error,mine\na,b,,c\n"} {
			r.put(table, text)
			r.run(1, "delete it, or choose another name")
			if readFile(r.T, table) != text {
				r.Errorf("%q was replaced", text)
			}
		}
		r.answers(0)
		r.put(table, "text;answer;error\na;;\n")
		r.run(0)
	})
	sheetScenario(t, "one that cannot be written stops the job", "text\na\n", func(r *rig) {
		time.AfterFunc(time.Second/2, func() { _ = os.Mkdir(r.Sheet.Table, 0o700) })
		r.run(3, "1 answered", "the table cannot be written")
		_ = os.Remove(r.Sheet.Table)
		r.run(0, "This run did 0")
		r.wantTable("text|answer|error", "a|whole|")
	})
}

func TestOnlyAWholeAnswerLooksWhole(t *testing.T) {
	long := strings.Repeat("😀", 20_000)
	for _, c := range []struct{ message, finish, answer, problem string }{
		{`{"content":"a\nb","reasoning_content":"hm"}`, "stop", "a\nb", ""},
		{`{"content":"a"}`, "length", "a [cut]", "the answer was cut"},
		{`{"content":""}`, "length", "[cut]", "the answer was cut"},
		{`{"content":null,"refusal":"No."}`, "stop", "", "refused: No."},
		{`{"content":"Some"}`, "content_filter", "", "refused: Some"},
		{`{"content":" "}`, "stop", "", "the model answered with no text"},
		{`{"content":1}`, "stop", "", "the reply cannot be read"},
		{`{"content":"` + long + `"}`, "stop", long[:4*16_380] + " [cut]", "the answer is too long for a cell"},
	} {
		body := fmt.Appendf(nil, `{"choices":[{"message":%s,"finish_reason":%q}]}`, c.message, c.finish)
		got := outcomeOf(&result{Response: &response{Body: body}}).fitted()
		if got.answer != c.answer || !strings.HasPrefix(got.problem, c.problem) || (got.problem == "") != (c.problem == "") {
			t.Errorf("%.60s, %s: %.60q", c.message, c.finish, got)
		}
	}
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		"a {b}{ c d }":      "a <b><c d>",
		"{{b}} {{{b}}}":     "{b} {<b>}",
		`{{"a": {{}}}} {b}`: `{"a": {}} <b>`,
		`é {"a": 1}`:        "character 3",
		"{\n  \"a\": 1\n}":  "character 1",
		"a {b":              "character 3",
		"{b}}":              "character 4",
		"{}":                "character 1",
		"{a{b}}":            "character 1",
		"\xff":              "not UTF-8",
	} {
		parsed, err := parseTemplate(source)
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%q: %v, want %s", source, err, want)
			}
		} else if got := parsed.fill(func(name string) string { return "<" + name + ">" }); got != want {
			t.Errorf("%q gives %q, want %q", source, got, want)
		}
	}
}

// Any text can be put in a template by doubling its braces, and a cell is never read as a template.
func FuzzTemplate(f *testing.F) {
	f.Add(`{"a": {b}} {{`, "{b}}")
	f.Fuzz(func(t *testing.T, text, cell string) {
		fill := func(string) string { return cell }
		if parsed, err := parseTemplate(text); err == nil && strings.Count(parsed.fill(fill), cell) < len(parsed.names) {
			t.Errorf("%q loses a cell", text)
		}
		text = strings.ToValidUTF8(text, "")
		doubled := strings.NewReplacer("{", "{{", "}", "}}").Replace(text)
		parsed, err := parseTemplate(doubled + "{a}" + doubled)
		if err != nil || parsed.fill(fill) != text+cell+text {
			t.Errorf("%q gives %q, %v", text, parsed, err)
		}
	})
}
