package batch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir"
)

func TestFingerprints(t *testing.T) {
	// Each group spells one value, and no two groups the same.
	groups := [][]string{
		{`{"a":1,"b":[true,{"c":null,"d":""}]}`, ` { "b" : [ true , {"d":"", "\u0063":null} ] , "a" : 1.0 } `},
		{`{"a":1,"b":[{"c":null,"d":""},true]}`},
		{`{"a":1,"a":2}`}, {`{"a":2,"a":1}`},
		{`"é/😀\n"`, `"\u00E9\/\ud83d\ude00\u000a"`}, {`"é/😀\\n"`},
		{`["a","b"]`}, {`["a\",\"b"]`},
		{`1`, `1.0`, `10e-1`, `0.1E+1`}, {`-1`}, {`"1"`}, {`10`, `1e1`}, {`0.01`, `1e-2`}, {`0`, `-0.0`, `0e5`},
		{`9007199254740992`}, {`9007199254740993`, `9007199254740993.0`},
		{`1e99999999999999999999`}, {`1e99999999999999999998`},
		{`{`}, {strings.Repeat("[", 1000) + strings.Repeat("]", 1000)},
	}
	seen := map[checksum]string{}
	for _, group := range groups {
		sum := fingerprintOf("/", []byte(group[0]))
		if other, clash := seen[sum]; clash {
			t.Errorf("%s is taken for %s", group[0], other)
		}
		seen[sum] = group[0]
		for _, same := range group[1:] {
			if fingerprintOf("/", []byte(same)) != sum {
				t.Errorf("%s is not taken for %s", same, group[0])
			}
		}
	}
}

// Outputs hold fingerprints, so the text that they are made from must stay as it is.
func TestFingerprintsAreStable(t *testing.T) {
	body := `{"z": [1.50, 200, -0], "a": "\u00e9\/\n\u0001<"}`
	if fingerprintOf("/p", []byte(body)) != sumOf([]byte("/p\n"+`{"a":"é/\n\u0001<","z":[15e-1,2e2,0]}`)) {
		t.Error("the canonical spelling has changed")
	}
	const request = `{"model":"m","messages":[{"role":"system","content":"s"},{"role":"user","content":"p"}]}`
	if got := (&spreadsheet{model: "m"}).body("s", "p"); string(got) != request {
		t.Errorf("a spreadsheet's request has changed to %s", got)
	}
}

// resave writes JSON as Go does: with sorted keys, and its own escapes.
func resave(t *testing.T, text string) string {
	var saved bytes.Buffer
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for decoder.More() {
		var value any
		if err := decoder.Decode(&value); err != nil {
			t.Fatal(err)
		}
		_ = json.NewEncoder(&saved).Encode(value)
	}
	return saved.String()
}

func TestAFileThatIsSavedAgain(t *testing.T) {
	const python = `{"temperature": 1.0, "model": "m", "seed": 9007199254740992, "messages": [{"role": "user", "content": "\u00e9 <\ud83d\ude00>"}]}` + "\n"
	fingerprints := regexp.MustCompile(`"fingerprint":"\w+",`)
	for name, age := range map[string]func(output string) string{
		"with fingerprints": func(output string) string { return output },
		"without":           func(output string) string { return fingerprints.ReplaceAllString(output, "") },
	} {
		scenario(t, name, python, func(r *rig) {
			r.run(0)
			r.put(r.Output, age(r.output()))
			saved := strings.Replace(resave(t, python), "1.0", "1", 1)
			r.put(r.Input, saved)
			r.run(0, "This run did 0")
			r.put(r.Input, strings.Replace(saved, "992", "993", 1))
			r.run(1, `row "1"`)
		})
	}
	scenario(t, "after the release's run", resave(t, readFile(t, "testdata/7a6dd3b/in.jsonl")), func(r *rig) {
		r.Config.Models["free"] = weir.Model{Provider: "p"}
		r.Config.Models["picky"] = weir.Model{Provider: "p"}
		r.put(r.Output, readFile(t, "testdata/7a6dd3b/out.jsonl"))
		r.run(2, "8 rows: 6 answered, 2 failed, 0 left")
		r.answers(2)
	})
}

func TestTheSearchForASpellingIsBounded(t *testing.T) {
	old := func(n int) checksum { return checksumOf("/", fmt.Appendf(nil, `{"c":%d,"a":"\u00e9","b":0}`, n)) }
	saved := func(n int) *row { return &row{url: "/", body: fmt.Appendf(nil, `{"a":"é","b":0,"c":%d}`, n)} }
	search := spellingSearch{usual: usualSpellings(), budget: 10_000}
	for n := range 100 {
		if !search.finds(saved(n), old(n)) || search.finds(saved(n), old(n+1)) {
			t.Fatalf("row %d is misjudged", n)
		}
	}
	if search.budget > 0 || search.budget < -len(saved(0).body) {
		t.Errorf("%d bytes of the budget are left", search.budget)
	}
}

// Every spelling keeps the meaning, as encoding/json reads it, and the fingerprint.
func FuzzSpellings(f *testing.F) {
	f.Add(`{"temperature":1,"b":[1.50e2,"\u00e9/<😀\n"],"model":null}`, uint8(7))
	spellings := append(usualSpellings(), canonical)
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		sum := fingerprintOf("/", []byte(text))
		var before, after any
		if !canRespell([]byte(text)) || json.Unmarshal([]byte(text), &before) != nil {
			return
		}
		respelled := spellings[int(choice)%len(spellings)].appendValue(nil, nil, []byte(text))
		if err := json.Unmarshal(respelled, &after); err != nil || !reflect.DeepEqual(before, after) || fingerprintOf("/", respelled) != sum {
			t.Errorf("%s became %s: %v", text, respelled, err)
		}
	})
}
