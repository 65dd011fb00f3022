package prices

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/format"
)

// sound is the members of an entry at $1 and $2 a million.
const sound = `"input_cost_per_token":1e-6,"output_cost_per_token":2e-6`

func mustParse(t *testing.T, text string) *List {
	t.Helper()
	list, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// entryOf returns the entry that has this text, from a list that also has a sound one.
func entryOf(t *testing.T, text string) *Entry {
	t.Helper()
	list := mustParse(t, `{"m":`+text+`,"sound":{`+sound+`}}`)
	if !list.Find(Provider{}, "sound").Priced() {
		t.Errorf("%s has spoilt its neighbour", text)
	}
	return list.Find(Provider{}, "m")
}

func TestABadListSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "it is empty",
		"\r\n":                            "it is empty",
		"{}":                              "no entry has",
		`{"sample_spec":{` + sound + `}}`: "no entry has",
		`{"data":[{"id":"m"}]}`:           "no entry has",
		"[]":                              "must be a JSON object",
		"<html>":                          "not valid JSON",
		`{"m":{` + sound + `},}`:          "not valid JSON",
		`{"m":{` + sound + `}} {}`:        "goes on after",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}

	whole := `{"a":{` + sound + `}, "b":{` + sound + `}}`
	for n := 1; n < len(whole); n++ {
		if _, err := Parse(strings.NewReader(whole[:n])); err == nil || err.Error() != "it is cut short" {
			t.Errorf("%s: got %v", whole[:n], err)
		}
	}
}

func TestAListAsWindowsSavesIt(t *testing.T) {
	clean := "{\n\"m\": {\n\"input_cost_per_token\": 1e-6\n,\"output_cost_per_token\": 2e-6\n}\n}\n"
	got := mustParse(t, byteOrderMark+strings.ReplaceAll(clean, "\n", "\r\n"))
	if !reflect.DeepEqual(got, mustParse(t, clean)) || !got.Find(Provider{}, "m").Priced() {
		t.Errorf("got %+v", got.Find(Provider{}, "m"))
	}
}

func TestAnOddEntryIsNeverFree(t *testing.T) {
	for text, flaw := range map[string]string{
		`{"input_cost_per_token":"1e-6","output_cost_per_token":0}`:                   "input_cost_per_token is not a number",
		`{"input_cost_per_token":0,"output_cost_per_token":-1}`:                       "output_cost_per_token is not a number",
		`{"input_cost_per_token":3,"output_cost_per_token":15}`:                       "is not a number from 0 to 0.01",
		`{"input_cost_per_token":1e999,"output_cost_per_token":0}`:                    "is not a number",
		`{` + sound + `,"cache_read_input_token_cost_above_200k_tokens":{}}`:          "is not a number",
		`{"input_cost_per_token":null,"output_cost_per_token":0}`:                     "no input_cost_per_token",
		`{"input_cost_per_token":1e-6,"mode":"chat"}`:                                 "no output_cost_per_token",
		`{"input_cost_per_token_priority":1e-6,"output_cost_per_token":0}`:            "no input_cost_per_token",
		`{"input_cost_per_token":0,"output_cost_per_token":0,"cost_per_second":0.01}`: "something other than tokens",
		`{"tiered_pricing":[{` + sound + `}]}`:                                        "lacks a range",
		`{` + sound + strings.Repeat(","+sound, maxPrices) + `}`:                      "too many prices",
		`"free"`: "not an object",
		`null`:   "not an object",

		`{"input_cost_per_token":0,"output_cost_per_token":0.0,"cost_per_second":0.0e-06}`: "",
		`{"input_cost_per_token":1e-7,"mode":"embedding"}`:                                 "",
		`{` + sound + `,"max_input_tokens":"many","cache_read_input_token_cost":null}`:     "",
		`{` + sound + `,"input_cost_per_token_batches":"half"}`:                            "",
	} {
		e := entryOf(t, text)
		if e.Priced() != (flaw == "") || !strings.Contains(e.Flaw, flaw) {
			t.Errorf("%.100s: the flaw is %q, want %q", text, e.Flaw, flaw)
		}
	}
}

func TestPricesAreExact(t *testing.T) {
	for perToken, want := range map[string]int64{
		"3.75e-06": 375_000, "0.0000001875": 18_750, "1.1e-06": 110_000, "0.01": 1e9, "0": 0,
		"2.9999900000000002e-06": 299_999, "1.26e-10": 13, "1e-15": 1,
	} {
		e := entryOf(t, `{"input_cost_per_token":`+perToken+`,"output_cost_per_token":0}`)
		if got := e.Rates(0, format.Standard)[Input]; got != want {
			t.Errorf("%s is %d steps, want %d", perToken, got, want)
		}
	}
}

// tiered has prices of so many steps.
const tiered = `{
	"input_cost_per_token": 10e-11, "output_cost_per_token": 50e-11,
	"cache_read_input_token_cost": 1e-11, "cache_creation_input_token_cost": 12e-11, "cache_creation_input_token_cost_above_1hr": 20e-11,
	"input_cost_per_token_above_128k_tokens": 20e-11, "output_cost_per_token_above_128k_tokens": 75e-11,
	"cache_creation_input_token_cost_above_128k_tokens": 25e-11, "cache_creation_input_token_cost_above_1hr_above_128k_tokens": 40e-11,
	"input_cost_per_token_above_512k_tokens": 30e-11,
	"input_cost_per_token_priority": 18e-11, "output_cost_per_token_priority": 90e-11, "cache_read_input_token_cost_priority": 2e-11,
	"input_cost_per_token_above_128k_tokens_priority": 36e-11,
	"input_cost_per_token_flex": 5e-11, "output_cost_per_token_flex": 25e-11, "input_cost_per_token_flex_above_128k_tokens": 11e-11,
	"input_cost_per_token_batches": 1e-11
}`

func TestRates(t *testing.T) {
	const ranges = `{"tiered_pricing":[
		{"input_cost_per_token":3e-11,"output_cost_per_token":4e-11,"range":[32000.0,128000.0]},
		{"range":[0,32000],"input_cost_per_token":1e-11,"output_cost_per_token":2e-11}]}`
	for _, c := range []struct {
		entry string
		input int
		tier  format.Tier
		want  Rates
	}{
		{tiered, 128_000, 0, Rates{10, 50, 1, 12, 20}},
		{tiered, 128_001, format.Standard, Rates{20, 75, 1, 25, 40}},
		{tiered, 512_001, format.Standard, Rates{30, 75, 1, 25, 40}},
		{tiered, 100, format.Priority, Rates{18, 90, 2, 12, 20}},
		{tiered, 128_001, format.Priority, Rates{36, 90, 2, 25, 40}},
		{tiered, 100, format.Flex, Rates{5, 25, 1, 12, 20}},
		{tiered, 128_001, format.Flex, Rates{11, 75, 1, 25, 40}},
		{ranges, 32_000, format.Priority, Rates{1, 2, 1, 1, 1}},
		{ranges, 32_001, format.Standard, Rates{3, 4, 3, 3, 3}},
	} {
		if got := entryOf(t, c.entry).Rates(c.input, c.tier); got != c.want {
			t.Errorf("%d tokens at tier %d: got %v, want %v", c.input, c.tier, got, c.want)
		}
	}
}

func TestFind(t *testing.T) {
	var members []string
	for key := range strings.FieldsSeq(`gpt azure/gpt azure_ai/grok gem gemini/gem gemini/only claude vertex_ai/claude@1
		a.claude us.a.claude bedrock/us-gov-west-1/a.claude bedrock_mantle/a.claude deepseek/chat openrouter/openai/gpt
		groq/llama xai/grok`) {
		members = append(members, fmt.Sprintf("%q:{%s}", key, sound))
	}
	list := mustParse(t, `{"azure/gem":{},`+strings.Join(members, ",")+"}")

	at := func(host string) Provider { return Provider{BaseURL: "https://" + host + "/v1"} }
	bedrock := func(region string) Provider { return Provider{Cloud: "bedrock", Vendor: "bedrock", Region: region} }
	simulator := Provider{BaseURL: "http://127.0.0.1:9000", API: "gemini", Vendor: "gemini"}
	for _, c := range []struct {
		provider   Provider
		name, want string
	}{
		{at("api.openai.com"), "gpt", "gpt"},
		{at("api.openai.com"), "gpt-2", ""},
		{at("api.openai.com"), "GPT", ""},
		{at("api.openai.com"), "azure/gpt", ""},
		{at("r.openai.azure.com"), "gpt", "azure/gpt"},
		{at("r.openai.azure.com"), "grok", "azure_ai/grok"},
		{at("r.openai.azure.com"), "gem", "azure/gem"}, // It has no price, and no other stands in.
		{Provider{BaseURL: "https://private", Cloud: "azure", Vendor: "anthropic"}, "claude", "claude"},
		{at("generativelanguage.googleapis.com"), "models/gem", "gemini/gem"},
		{at("us-east5-aiplatform.googleapis.com"), "google/gem", "gem"},
		{Provider{Cloud: "vertex", Vendor: "gemini"}, "only", ""},
		{Provider{Cloud: "vertex", Vendor: "anthropic"}, "claude@1", "vertex_ai/claude@1"},
		{bedrock("us-east-1"), "us.a.claude", "us.a.claude"},
		{bedrock("eu-west-1"), "eu.a.claude", "a.claude"},
		{bedrock("us-gov-west-1"), "a.claude", "bedrock/us-gov-west-1/a.claude"},
		{Provider{Cloud: "bedrock", Vendor: "bedrock-mantle"}, "a.claude", "bedrock_mantle/a.claude"},
		{at("openrouter.ai"), "openai/gpt", "openrouter/openai/gpt"},
		{at("openrouter.ai"), "deepseek/chat", ""},
		{at("API.X.AI:443"), "grok", "xai/grok"},
		{at("max.ai"), "grok", ""},
		{Provider{BaseURL: "http://proxy", API: "openai", Vendor: "groq"}, "llama", "groq/llama"},
		{at("proxy"), "llama", ""},
		{at("proxy"), "deepseek/chat", "deepseek/chat"},
		{at("proxy"), "eu.a.claude", ""},
		{simulator, "gem", "gem"},
		{simulator, "only", "gemini/only"},
	} {
		got := ""
		if e := list.Find(c.provider, c.name); e != nil {
			got = e.Key
		}
		if got != c.want {
			t.Errorf("%q at %+v: got %q, want %q", c.name, c.provider, got, c.want)
		}
	}

	if groq := at("api.groq.com"); !list.PricesAny(groq, "lla") || list.PricesAny(groq, "xai") {
		t.Error("PricesAny does not go by the provider's own entries")
	}
}

func TestZeroIsNoPriceAtAProviderThatCharges(t *testing.T) {
	const zero = `{"input_cost_per_token":0,"output_cost_per_token":0.0,"max_input_tokens":99}`
	list := mustParse(t, `{"openrouter/auto":`+zero+`,"ollama/auto":`+zero+`,"auto":`+zero+`}`)
	for provider, wantFree := range map[Provider]bool{
		{BaseURL: "https://openrouter.ai/api/v1"}:                           false,
		{BaseURL: "http://proxy", Vendor: "openrouter"}:                     false,
		{Cloud: "bedrock"}:                                                  false,
		{BaseURL: "http://gpu:11434", Vendor: "ollama"}:                     true,
		{BaseURL: "http://gpu:8000"}:                                        true,
		{BaseURL: "http://gpu:8000", Vendor: "anthropic", API: "anthropic"}: true,
	} {
		e := list.Find(provider, "auto")
		if e.Priced() != wantFree || list.PricesAny(provider, "au") != wantFree || e.MaxInput != 99 {
			t.Errorf("at %+v: got %+v", provider, e)
		}
	}
}

func TestAFileKeepsItsLastGoodList(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "list")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name, model string) {
		must(os.WriteFile(filepath.Join(dir, name), []byte(`{"`+model+`":{`+sound+`}}`), 0o600))
	}
	write("one", "a")
	must(os.Symlink("one", path))
	f, err := Open(path)
	must(err)

	for _, step := range []struct {
		change         func()
		model, problem string
	}{
		{func() { write("one", "b") }, "b", ""},
		{func() { must(os.Truncate(path, 9)) }, "b", "list: it is cut short"},
		{func() { must(os.Truncate(path, 0)) }, "b", "it is empty"},
		{func() { must(os.Truncate(path, maxFileSize+1)) }, "b", "larger than 16 MiB"},
		{func() { must(os.Remove(path)) }, "b", "no such file"},
		{func() { must(os.Symlink(".", path)) }, "b", "not a regular file"},
		{func() {
			write("two", "c")
			must(os.Symlink("two", path+".new"))
			must(os.Rename(path+".new", path))
		}, "c", ""},
	} {
		step.change()
		f = f.Reread()
		saysWhy := f.Problem != nil && step.problem != "" && strings.Contains(f.Problem.Error(), step.problem)
		if f.List.Find(Provider{}, step.model) == nil || !saysWhy && (f.Problem != nil || step.problem != "") {
			t.Errorf("want %q and the problem %q; the problem is %v", step.model, step.problem, f.Problem)
		}
		if f.Reread() != f {
			t.Errorf("after %q, a file that has not changed was read again", step.problem)
		}
	}
}

// Whatever an entry holds, no attempt meets a price that is negative or above what a budget sets aside.
func FuzzParse(f *testing.F) {
	for _, input := range []int{0, 128_000, 128_001, 600_000} {
		f.Add(`{"m":`+tiered+`}`, input)
	}
	f.Fuzz(func(t *testing.T, text string, input int) {
		list, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, e := range list.entries {
			mostIn, mostOut := e.Dearest(input)
			for _, tier := range []format.Tier{format.Standard, format.Flex, format.Priority} {
				most := Rates{mostIn, mostOut, mostIn, mostIn, mostIn}
				for kind, rate := range e.Rates(input, tier) {
					if rate < 0 || rate > most[kind] {
						t.Errorf("kind %d at tier %d costs %d, and the dearest is %d", kind, tier, rate, most[kind])
					}
				}
			}
		}
	})
}
