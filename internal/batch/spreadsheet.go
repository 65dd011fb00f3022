package batch

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/sheet"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// chatPath is where a spreadsheet's rows go. The engine translates them for a model of another format.
const chatPath = "/v1/chat/completions"

// Sheet says how the rows of a CSV or TSV file become requests.
type Sheet struct {
	// Prompt and System are templates, in which {name} stands for a row's cell in that column.
	// Without a Prompt the input is JSON Lines, and the other fields must be empty.
	Prompt, System string
	// Model is the model or route that answers.
	Model string
	// Table is the path to write the input's rows to, with their answers. Empty writes none.
	Table string
}

// IsSheetName reports whether a file is named as a spreadsheet is.
func IsSheetName(path string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".xlsx", ".xls", ".ods"}, extension(path))
}

// IsJSONName reports whether a file is named as JSON or JSON Lines is.
func IsJSONName(path string) bool {
	return slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension(path))
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// spreadsheet is an input whose header has been found, and has every column that the templates name.
type spreadsheet struct {
	layout         *sheet.Layout
	columns        map[string]int // by the name in a placeholder
	prompt, system template
	model          string
}

// openSpreadsheet checks all that can be known without reading the rows.
func (j *Job) openSpreadsheet() (*spreadsheet, error) {
	s := &spreadsheet{columns: map[string]int{}, model: j.Sheet.Model}
	var err error
	if s.prompt, err = parseTemplate(j.Sheet.Prompt); err != nil {
		return nil, fmt.Errorf("--prompt: %w", err)
	}
	if s.system, err = parseTemplate(j.Sheet.System); err != nil {
		return nil, fmt.Errorf("--system: %w", err)
	}
	if _, problem := j.readRequest(chatPath, s.body("", "Hello")); problem != "" {
		return nil, errors.New("--model: " + problem)
	}

	names := slices.Concat(s.prompt.names, s.system.names)
	if s.layout, err = findLayout(j.Input, names); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("--prompt has no {column} in single braces, so every row would ask the same; %s", s.layout.Describe())
	}
	for _, name := range names {
		s.columns[name], err = s.layout.Column(name)
		if errors.Is(err, sheet.ErrNoColumn) {
			return nil, fmt.Errorf("%s: %w\nA placeholder names a column; %s", j.Input, err, bracesHint)
		}
		if err != nil {
			return nil, inFile(j.Input, err)
		}
	}
	if s.layout.Titled {
		fmt.Fprintf(j.Log, "%s:%d: this is the header; the lines above it are left out\n", j.Input, s.layout.Line)
	}
	return s, nil
}

func findLayout(path string, names []string) (*sheet.Layout, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	layout, err := sheet.FindLayout(f, names)
	if err != nil {
		return nil, inFile(path, err)
	}
	return layout, nil
}

// inFile adds a file's name to an error in reading it.
func inFile(path string, err error) error {
	if fault, ok := errors.AsType[*sheet.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Cause)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// sheetRows reads the spreadsheet from its start.
func (j *Job) sheetRows() iter.Seq2[sheet.Row, error] {
	return readFrom(j.Input, j.spreadsheet.layout.Rows)
}

// requestsOfSheet makes a request of each row. The request does not keep the row's other cells in memory.
func (j *Job) requestsOfSheet(file io.Reader) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		position := 0
		for in, err := range j.spreadsheet.layout.Rows(file) {
			if err != nil {
				yield(nil, err)
				return
			}
			position++
			if !yield(j.readSheetRow(in, position), nil) {
				return
			}
		}
	}
}

// readSheetRow names a row by its position, from 1.
func (j *Job) readSheetRow(in sheet.Row, position int) *row {
	system, prompt := j.spreadsheet.fill(in.Cells)
	r := &row{line: in.Line, id: strconv.Itoa(position), url: chatPath}
	r.body = j.spreadsheet.body(system, prompt)
	r.sum = fingerprintOf(r.url, r.body)
	switch {
	case in.Problem != "":
		r.problem = in.Problem
	case strings.TrimSpace(prompt) == "":
		r.problem = "the prompt is empty, since its cells are"
	case int64(len(r.body)) > int64(j.Config.MaxBody):
		r.problem = j.overMaxBody()
	default:
		r.request, r.problem = j.readRequest(r.url, r.body)
	}
	return r
}

// fill returns a row's finished prompts.
func (s *spreadsheet) fill(cells []string) (system, prompt string) {
	cell := func(name string) string { return cells[s.columns[name]] }
	return s.system.fill(cell), s.prompt.fill(cell)
}

// body returns a chat request. Its fingerprint is stored, so a change to it would have every row count as changed.
func (s *spreadsheet) body(system, prompt string) []byte {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	request := struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
	}{Model: s.model}
	if strings.TrimSpace(system) != "" {
		request.Messages = append(request.Messages, message{"system", system})
	}
	request.Messages = append(request.Messages, message{"user", prompt})
	return jsonscan.Encode(request)
}
