package config

import (
	"encoding/json"
	"strings"
	"testing"
)

const oneProvider = "providers: {p: {base_url: 'http://127.0.0.1/v1'}}\n"

func TestParamsTakeAnyValue(t *testing.T) {
	f := mustParse(t, oneProvider+`
models:
  m:
    provider: p
    params:
      set: {a: -1, b: 0.5, c: "40", d: null, e: [x, {f: true, g: ~}], h: 2026-01-02, i: "$${x}", j: 30_000, k: {}}
`)
	shown, err := f.Show()
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"a":-1,"b":0.5,"c":"40","d":null,"e":["x",{"f":true,"g":null}],"h":"2026-01-02","i":"${x}","j":30000,"k":{}}`
	for _, f := range []File{f, mustParse(t, shown)} {
		if got, _ := json.Marshal(f.Models["m"].Params.Set); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAValueThatHoldsItself(t *testing.T) {
	_, err := Parse("weir.yaml", []byte(oneProvider+"models: {m: {provider: p, params: {set: {a: &x [*x, *x]}}}}"), testEnv)
	if err == nil || !strings.Contains(err.Error(), "nest at most") {
		t.Errorf("error = %v", err)
	}
}

func TestRouteWarnings(t *testing.T) {
	f := mustParse(t, oneProvider+`
models: {a: {provider: p, weight: 2}, b: {provider: p, weight: 2}, off: {provider: p, disabled: true}}
routes: {pair: {models: [inner, off], order: balanced}, inner: {models: [a]}, empty: {models: [off]}}
`)
	got := f.Warnings()
	if len(got) != 2 || !strings.HasPrefix(got[0], `model "b" has a weight`) || !strings.HasPrefix(got[1], `route "empty": all`) {
		t.Errorf("warnings = %q", got)
	}
}

func TestParamsFromVariablesAreMasked(t *testing.T) {
	const text = oneProvider + `models: {m: {provider: p, params: {set: {a: "x-${TOKEN}", b: [{c: "${TOKEN}"}], d: plain}}}}`
	f, err := Parse("weir.yaml", []byte(text), func(string) (string, bool) { return "hunter2", true })
	if err != nil {
		t.Fatal(err)
	}
	if shown, err := f.Show(); err != nil || strings.Contains(shown, "hunter2") || !strings.Contains(shown, "d: plain") {
		t.Errorf("error %v, shown:\n%s", err, shown)
	}
	if got := f.Models["m"].Params.Set["a"]; got != "x-hunter2" {
		t.Errorf("once shown, the value in force is %q", got)
	}
}
