package drill

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var markdownSyntax = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#$@]")

// markdownText returns text that Markdown shows as it is, on one line.
func markdownText(text string) string {
	return markdownSyntax.ReplaceAllString(strings.Join(strings.Fields(text), " "), `\$0`)
}

// Markdown writes the report for a pull request, or the summary of a CI job.
func (r *Report) Markdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	row := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprintf(out, "| %s ", markdownText(cell))
		}
		fmt.Fprintln(out, "|")
	}

	fmt.Fprintf(out, "# Weir drill\n\n%s\n\n", markdownText(r.Headline()))
	fmt.Fprint(out, "| Drill | Verdict | Callers got |\n|---|---|---|\n")
	for _, d := range r.Drills {
		row(d.Name, d.Verdict.Title(), d.Gist())
	}
	for i, remedy := range r.Remedies() {
		if i == 0 {
			fmt.Fprint(out, "\n## What to change\n")
		}
		fmt.Fprintf(out, "\n**For %s:** %s\n", remedy.For(), markdownText(remedy.Advice))
		if remedy.YAML != "" {
			fmt.Fprintf(out, "\n```yaml\n%s\n```\n", remedy.YAML)
		}
	}

	fmt.Fprintf(out, "\n## The drills\n\n%s\n", markdownText(r.Summary()))
	for _, d := range r.Drills {
		fmt.Fprintf(out, "\n### %s\n\n%s\n\n", d.Name, d.Story)
		fmt.Fprint(out, "| | Without Weir | With Weir |\n|---|--:|--:|\n")
		for _, figure := range d.Rows() {
			row(figure.Title, figure.Without, figure.With)
		}
		for _, miss := range d.Missed {
			fmt.Fprintf(out, "\n**Threshold missed:** %s.\n", miss)
		}
		for _, f := range d.Findings {
			fmt.Fprintf(out, "\n**%s:** %s\n", markdownText(f.Setting), markdownText(f.Text))
		}
	}
	return out.Flush()
}
