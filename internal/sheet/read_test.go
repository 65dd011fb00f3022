package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// read returns each row's cells in the named columns, or its problem.
func read(open func() io.Reader, names ...string) ([]string, error) {
	layout, err := FindLayout(open(), names)
	if err != nil {
		return nil, err
	}
	columns := make([]int, len(names))
	for i, name := range names {
		if columns[i], err = layout.Column(name); err != nil {
			return nil, err
		}
	}
	var got []string
	for row, err := range layout.Rows(open()) {
		if err != nil {
			return nil, err
		}
		if row.Problem != "" {
			got = append(got, fmt.Sprint(row.Line, ": ", row.Problem, row.Cells))
			continue
		}
		for _, i := range columns {
			got = append(got, row.Cells[i])
		}
	}
	return got, nil
}

func from(text string) func() io.Reader {
	return func() io.Reader { return strings.NewReader(text) }
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	const rows = "1,\"a, \"\"b\"\"\nc\"\n2,é;|\n"
	const clean = "id,text\n" + rows
	want := []string{"a, \"b\"\nc", "é;|"}
	separated := func(s string) string {
		return strings.ReplaceAll("id~text\n1~\"a, \"\"b\"\"\nc\"\n2~\"é;|\"\n", "~", s)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(separated("\t"))
	for name, text := range map[string]string{
		"clean":                        clean,
		"semicolons":                   separated(";"),
		"tabs":                         separated("\t"),
		"pipes":                        separated("|"),
		"spaces after commas":          separated(", "),
		"a stated separator":           "sep=^\n" + separated("^"),
		"a byte-order mark":            "\ufeff" + clean,
		"UTF-16":                       utf16,
		"CR":                           strings.ReplaceAll(clean, "\n", "\r"),
		"CRLF":                         strings.ReplaceAll(clean, "\n", "\r\n"),
		"no last line break":           strings.TrimSpace(clean),
		"empty rows":                   "\n,\n" + strings.Replace(clean, "2,", "\n , \n2,", 1) + ",\n\n",
		"empty columns":                "id,text,,\n1,\"a, \"\"b\"\"\nc\",,\n2,é;|,,,,\n",
		"a title":                      "Reviews\n" + clean,
		"a title with a comma":         "Reviews, March\n" + clean,
		"a title with a quote":         "\"Q3 reviews\n" + clean,
		"a title like the column":      "Text\n" + clean,
		"that title, in a full row":    "Text,\n" + clean,
		"notes, and then an empty row": "Exported,today\nBy,me\n,\n" + clean,
		"another case and spaces":      "ID,\" TEXT\u00a0\"\n" + rows,
		"an unnamed index":             ",text\n" + rows,
		"Markdown's fences":            "```csv\n" + clean + "```\n",
	} {
		byteByByte := func() io.Reader { return iotest.OneByteReader(strings.NewReader(text)) }
		for _, open := range []func() io.Reader{from(text), byteByByte} {
			if got, err := read(open, "text"); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: %q, %v", name, got, err)
			}
		}
	}
}

func TestCellsAreFound(t *testing.T) {
	for text, want := range map[string][]string{
		"text\na, b\n\"c, d\"\ne;f\tg\n\"h\", i\n": {"a, b", "c, d", "e;f\tg", `"h", i`},
		"Title\ntext\na, text\nb\n":                {"a, text", "b"},
		"id,text\n1,5\" nail\n2,text\n3\n":         {`5" nail`, "text", ""},
		"id\ttext\n1\t\"Great\" service\n2\tb\n":   {`"Great" service`, "b"},
		"id;text\n1;a,b,c\n2; d,e,f\n":             {"a,b,c", " d,e,f"},
		"Text,text,x,x\n1,2,3,4\n":                 {"2"},
		"id,text\n1,a,b\n2,c\n":                    {`2: the row has 3 cells, and the header has 2; a cell that holds ',' must be in quotes[1 a,b]`, "c"},
	} {
		if got, err := read(from(text), "text"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "it has no header",
		"Title\nid;body\n1;a, b, c\n":        `no column is named "text"; the columns on line 2 are "id", "body"`,
		"body\na, b\nc, d\n":                 `the columns on line 1 are "body"`,
		"id,kind\n1,image\n2,text\n3,text\n": `line 3: "text" is here, but line 1 looks like the header, with the columns "id", "kind"`,
		"\ntext,id,text\n1,2,3\n":            `line 2: columns 1 and 3 are both named "text"`,
		"id,\"text\n1,a\n":                   "line 1: a quote is not closed",
		"id,text\n1,a\n2,\"b\n3,c\n":         "line 3: cell 2 opens a quote that is not closed",
		"id,text\n1,\"a\n2,\"b\"\n":          "line 2: cell 2 opens a quote that is not closed",
		"id,text\n1,\"a\nb\"\n2,caf\xe9\n":   "line 4: this is not UTF-8",
		"t\x00e\x00x\x00t\x00":               "line 1: this is not UTF-8",

		"text\n" + strings.Repeat("a", maxRow+1):                                 "line 2: the row is over the limit of 8 MiB",
		"text\n\"" + strings.Repeat(strings.Repeat("a", 1<<10)+"\n", maxRow>>10): "line 2: the row is over the limit of 8 MiB",
	} {
		if _, err := read(from(text), "text"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %s", text, err, want)
		}
	}
}

func TestAFailedReadIsNoEnd(t *testing.T) {
	broken := errors.New("broken")
	open := func() io.Reader {
		return io.MultiReader(strings.NewReader("text\n"+strings.Repeat("a\n", 10_000)), iotest.ErrReader(broken))
	}
	if _, err := read(open, "text"); !errors.Is(err, broken) {
		t.Error(err)
	}
}

// Any file is read or refused without a panic, and cells that are properly quoted come back as they were.
func FuzzRead(f *testing.F) {
	f.Add("id,text\n1,\"a\n", "a\"\n,b", uint8(0))
	f.Add("sep=\"\nsep=;\rtext;;\n;;;x", "\t\"a\"b", uint8(2))
	f.Fuzz(func(t *testing.T, file, cell string, choice uint8) {
		_, _ = read(from(file), "text")

		cell = strings.ReplaceAll(strings.ToValidUTF8(cell, ""), "\r", "")
		separator := string(",;\t|"[choice%4])
		got, err := read(from("id"+separator+"a column\n1"+separator+quote(cell)+"\n"), "a column")
		if err != nil || !slices.Equal(got, []string{cell}) {
			t.Errorf("%q is read as %q, %v", cell, got, err)
		}
	})
}
