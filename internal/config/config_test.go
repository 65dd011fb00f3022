package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
)

const (
	secret = "sk-secret"
	// head is a first line that makes a provider p.
	head = "providers: {p: {base_url: \"http://127.0.0.1/v1\"}}\n"
)

func testEnv(name string) (string, bool) {
	v, ok := map[string]string{
		"LLM_BASE_URL":      "http://127.0.0.1/v1",
		"LLM_API_KEY":       secret,
		"ANTHROPIC_API_KEY": secret,
		"N":                 "30",
		"YAML":              "x, fallback: y} # ${N}",
		"HUGE":              strings.Repeat("x", 1<<16),
	}[name]
	return v, ok
}

func mustParse(t *testing.T, text string) File {
	t.Helper()
	f, err := Parse("weir.yaml", []byte(text), testEnv)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestValues(t *testing.T) {
	policy := func(p weir.Policy) weir.Model { return weir.Model{Policy: p} }
	size := func(n weir.Bytes) weir.Model { return policy(weir.Policy{Queue: weir.Queue{MaxBytes: &n}}) }
	for text, want := range map[string]weir.Model{
		"limits: {tpm: 30_000, rpm: 010}": policy(weir.Policy{Limits: weir.Limits{TPM: new(30_000), RPM: new(10)}}),
		`max_tokens: "${N}"`:              policy(weir.Policy{MaxTokens: new(30)}),
		`deadline: "${N}s"`:               policy(weir.Policy{Deadline: new(30 * time.Second)}),
		"deadline: 0":                     policy(weir.Policy{Deadline: new(time.Duration(0))}),
		"deadline: ~, limits: ~":          {},
		"breaker: {disabled: Yes}":        policy(weir.Policy{Breaker: weir.Breaker{Disabled: new(true)}}),
		"rules: []":                       policy(weir.Policy{Rules: []weir.Rule{}}),
		"queue: {max_bytes: 1_024}":       size(1024),
		"queue: {max_bytes: 1.5 MiB}":     size(3 << 19),
		"queue: {max_bytes: 2kB}":         size(2000),
		"price: {input: 2, output: .5}":   {Price: &weir.Price{Input: 2, Output: 0.5}},
		"name: 4.10":                      {Name: "4.10"},
		`name: "${YAML}"`:                 {Name: "x, fallback: y} # ${N}"},
		`name: "$${N} $N $$ ${N}"`:        {Name: "${N} $N $$ 30"},
	} {
		want.Provider = "p"
		f := mustParse(t, head+"models: {m: {provider: p, "+text+"}}")
		if got := f.Models["m"]; !reflect.DeepEqual(got, want) || f.Listen != "127.0.0.1:8787" {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestAnchors(t *testing.T) {
	got := mustParse(t, head+`
x-small: &small {provider: p, max_tokens: 1, name: small}
x-large: &large {<<: *small, max_tokens: 2, deadline: 1s}
models:
  a: *small
  b: {<<: *large, name: b}
  c: &c {<<: [*small, *large, *c]}`)
	want := mustParse(t, head+`
models:
  a: {provider: p, max_tokens: 1, name: small}
  b: {provider: p, max_tokens: 2, name: b, deadline: 1s}
  c: {provider: p, max_tokens: 1, name: small, deadline: 1s}`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got.Models, want.Models)
	}
}

func TestEncodings(t *testing.T) {
	const text = head + "models:\n  modèle:\n    provider: p\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, variant := range []string{"\ufeff" + text, crlf, little, big, "---\n" + text + "---\n"} {
		if got := mustParse(t, variant); !reflect.DeepEqual(got, mustParse(t, text)) {
			t.Errorf("%q gave %+v", variant, got)
		}
	}
}

func TestProblems(t *testing.T) {
	const model = head + "models:\n  m:\n    provider: p\n" // four lines
	for _, tt := range []struct {
		name, text string
		want       []string // the start of each line, after "weir.yaml:"
	}{
		{
			name: "empty",
			text: "# nothing\n",
			want: []string{"1: models: at least one model is required"},
		},
		{
			name: "not a mapping",
			text: secret,
			want: []string{`1: top level: must be a set of "key: value" pairs`},
		},
		{
			name: "every kind, in order",
			text: model +
				"    limits: {rmp: 5, tpm: -1}\n" +
				"    deadline: 30\n" +
				"    fallback: none\n" +
				"  n:\n" +
				"listen: 8787",
			want: []string{
				`5: models.m.limits: unknown key "rmp"; did you mean "rpm"?`,
				"5: models.m.limits.tpm: must not be negative",
				`6: models.m.deadline: "30" is not a duration with a unit`,
				`7: models.m.fallback: unknown route "none"`,
				"8: models.n.provider: is required",
				"9: listen: must be a host and a port",
			},
		},
		{
			name: "unknown keys",
			text: model + "    rpm: 5\n    queue: {colour: red}\n    timeout: 5s",
			want: []string{
				`5: models.m: unknown key "rpm"; it belongs under limits`,
				`6: models.m.queue: unknown key "colour"; the keys here are max_wait, spill_after,`,
				`7: models.m: unknown key "timeout"; did you mean "timeouts"?`,
			},
		},
		{
			name: "forms",
			text: model +
				"    max_tokens: 2,048\n" +
				"    price: {input: $2}\n" +
				"    breaker: {disabled: maybe}\n" +
				"    rules: {}\n" +
				"    name: [a]\n" +
				"max_body: 64.000\n" +
				"max_reply: 1TB",
			want: []string{
				`5: models.m.max_tokens: "2,048" is not a whole number`,
				`6: models.m.price.input: "$2" is not a number`,
				`7: models.m.breaker.disabled: "maybe" is not true or false`,
				"8: models.m.rules: must be a list",
				"9: models.m.name: must be a single value",
				`10: max_body: "64.000" is not a size`,
				`11: max_reply: "1TB" is not a size`,
			},
		},
		{
			name: "variables",
			text: model +
				"    fallback: ${A}${B}\n" +
				"    name: ${N:-1}\n" +
				"    max_tokens: ${LLM_API_KEY}\n" +
				"  ${N}: {provider: p}",
			want: []string{
				"5: models.m.fallback: the environment variable A is not set",
				"5: models.m.fallback: the environment variable B is not set",
				"6: models.m.name: write a variable as ${NAME}",
				`7: models.m.max_tokens: "${LLM_API_KEY}" is not a whole number`,
				"8: models: ${NAME} works in values, not in names",
			},
		},
		{
			name: "repeated keys",
			text: model + "    provider: q\n  m: {}",
			want: []string{
				`5: models.m: "provider" is already set on line 4`,
				`6: models: "m" is already set on line 3`,
			},
		},
		{
			name: "a missing space hides no secret",
			text: "providers: {p: {base_url:http://h, api_key:" + secret + "}}\nmodels: {m: {provider: p}}",
			want: []string{
				`1: providers.p: "base_url" needs a colon and a space`,
				`1: providers.p: "api_key" needs a colon and a space`,
			},
		},
		{
			name: "no knock-on from a misspelt section",
			text: "provders: {p: {base_url: http://h}}\nmodels: {m: {provider: p}}",
			want: []string{"1: top level: unknown key"},
		},
		{
			name: "no knock-on from an unreadable section",
			text: "providers: [p]\nmodels: {m: {provider: p}}",
			want: []string{"1: providers: must be a set"},
		},
		{
			name: "no knock-on from an unreadable entry",
			text: head + "models: {m: p}\nroutes: {r: {models: [m]}}",
			want: []string{"2: models.m: must be a set"},
		},
		{
			name: "no knock-on from a sibling",
			text: model +
				"    breaker: {failure_rat: 0.5, open_for: 1s}\n" +
				"    rules: [{status: x, verdict: stalled}]",
			want: []string{
				`5: models.m.breaker: unknown key "failure_rat"`,
				`6: models.m.rules.0.status: "x" is not a whole number`,
			},
		},
		{
			name: "an anchor's problem is listed once",
			text: head + "models:\n  a: &a {provider: q, nme: x}\n  b: *a\n  c: {<<: *a}",
			want: []string{
				`3: models.a.provider: unknown provider "q"`,
				`3: models.a: unknown key "nme"`,
			},
		},
		{
			name: "a bare star",
			text: model + "  *: {provider: p}",
			want: []string{
				`5: not valid YAML: did not find expected alphabetic or numeric character; write "*" in quotes`,
			},
		},
		{
			name: "a bare variable in braces",
			text: model + "    limits: {rpm: ${N}}",
			want: []string{`5: not valid YAML: did not find expected ',' or '}'; close each bracket, and between`},
		},
		{
			name: "a tab",
			text: model + "x-a:\n\tb: c",
			want: []string{"6: not valid YAML: found character that cannot start any token; indent with spaces"},
		},
		{
			name: "a no-break space",
			text: model + "x-a:\n  b:\u00a01\n  c: 2",
			want: []string{
				"7: not valid YAML: mapping values are not allowed in this context; here and on the line above",
			},
		},
		{
			name: "an open quote",
			text: model + "    name: \"x\n\n\n",
			want: []string{"5: not valid YAML"},
		},
		{
			name: "Latin-1",
			text: model + "    name: caf\xe9 noir\n",
			want: []string{"5: not valid YAML: invalid trailing UTF-8 octet"},
		},
		{
			name: "two documents",
			text: model + "---\n" + model,
			want: []string{"5: a second document"},
		},
		{
			name: "too large",
			text: model + strings.Repeat("#", maxFileSize),
			want: []string{" the file is larger than 1MiB"},
		},
		{
			name: "too many aliases",
			text: aliasBomb(),
			want: []string{" aliases and variables expand to more than 16MiB"},
		},
		{
			name: "too many variables",
			text: model + "    name: " + strings.Repeat("${HUGE}", 300),
			want: []string{" aliases and variables expand"},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := Parse("weir.yaml", []byte(tt.text), testEnv)
			if err == nil {
				t.Fatal("no error")
			}
			body := strings.TrimPrefix(err.Error(), fmt.Sprintf("weir.yaml has %d problems:\n", len(tt.want)))
			begins := func(line, want string) bool { return strings.HasPrefix(line, "weir.yaml:"+want) }
			if !slices.EqualFunc(strings.Split(body, "\n"), tt.want, begins) || strings.Contains(body, secret) {
				t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(tt.want, "\n"))
			}
		})
	}
}

// aliasBomb returns a small file of a million rules.
func aliasBomb() string {
	var b strings.Builder
	b.WriteString("x-rule: &r {status: 400}\nx-model: &m {rules: [" + strings.Repeat("*r,", 1000) + "]}\nmodels:\n")
	for i := range 1000 {
		fmt.Fprintf(&b, "  m%d: *m\n", i)
	}
	return b.String()
}

func TestForUpstream(t *testing.T) {
	got, err := ForUpstream("http://127.0.0.1/v1")
	want := mustParse(t, "providers: {upstream: {base_url: \"${LLM_BASE_URL}\"}}\n"+
		"models: {\"*\": {provider: upstream}}")
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = ForUpstream("localhost:8000")
	if err == nil || err.Error() != "the upstream URL must begin with http:// or https://" {
		t.Errorf("error = %v", err)
	}
}

// TestManual checks that the manual's example is valid, and that its tables name every key.
func TestManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	mustParse(t, example)

	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Map, reflect.Slice:
			walk(typ.Elem())
		case reflect.Struct:
			for f := range fields(reflect.Zero(typ)) {
				if key := keyOf(f); !strings.Contains(string(page), "`"+key+"`") {
					t.Errorf("the key %s of %s is missing", key, typ)
				}
				walk(f.Type)
			}
		}
	}
	walk(reflect.TypeFor[File]())
}

// FuzzParse checks that a problem always names the file, and that what is shown of a valid file
// is valid and shows the same.
func FuzzParse(f *testing.F) {
	examples, _ := filepath.Glob("../../examples/*.yaml")
	for _, path := range examples {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		if _, err := Parse(path, data, testEnv); err != nil {
			f.Error(err)
		}
		f.Add(data)
	}
	f.Add([]byte(head + "models: {a: &a {provider: p, name: \"$${N}\", rules: []}, " +
		"'<<': {<<: [*a], limits: {group: '1'}}}"))
	f.Add([]byte(head + "defaults: {rules: [{text: \"a\\nb\", verdict: stalled}]}\n" +
		"models: {'null': {provider: p}}\nmax_body: 1.5kB"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse("weir.yaml", data, testEnv)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "weir.yaml") {
				t.Fatalf("error = %v", err)
			}
			return
		}
		shown, err := file.Show()
		if err != nil {
			t.Fatal(err)
		}
		if len(shown) > maxFileSize {
			return
		}
		if again, err := mustParse(t, shown).Show(); err != nil || again != shown {
			t.Fatalf("shown:\n%s\nthen:\n%s\n%v", shown, again, err)
		}
	})
}
