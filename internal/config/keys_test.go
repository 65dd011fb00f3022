package config

import (
	"fmt"
	"strings"
	"testing"
)

const oneModel = "providers: {p: {base_url: 'http://localhost/v1'}}\nmodels: {m: {provider: p}}\n"

func written(key string) string { return fmt.Sprintf("sha256:%x", DigestOf(key)) }

func TestBadClientKeys(t *testing.T) {
	digest := written("hush")
	for clients, want := range map[string]string{
		"a: {keys: []}":                               "clients.a.key: is required",
		"a: {keys: [hush, '']}":                       "clients.a.keys.1: must not be empty",
		"a: {keys: [' " + digest + "']}":              "keys.0: must not begin or end with a space",
		"a: {keys: ['sha256:hush']}":                  "keys.0: must have 64 hexadecimal digits",
		"a: {keys: ['" + digest + "00']}":             "keys.0: must have 64 hexadecimal digits",
		"a: {keys: ['" + digest + "  -']}":            "keys.0: must have 64 hexadecimal digits",
		"a: {keys: [" + written("") + "]}":            "keys.0: is the digest of an empty key",
		"a: {keys: [" + written("\n") + "]}":          "keys.0: is the digest of an empty key",
		"a: {key: hush}, b: {keys: [x, hush]}":        `clients.b.keys.1: is the same as that of "a"`,
		"a: {keys: [" + digest + "]}, b: {key: hush}": `clients.b.key: is the same as that of "a"`,
		"a: {keys: [" + written("hush-admin") + "]}":  "keys.0: is the same as admin_key",
		"a: {keys: hush}":                             "clients.a.keys: must be a list",
		"a: {keys: [{sha256: " + digest[7:] + "}]}":   "keys.0: must be a single value",
	} {
		_, err := Parse("weir.yaml", []byte(oneModel+"admin_key: hush-admin\nclients: {"+clients+"}"), nil)
		got := fmt.Sprint(err)
		if !strings.Contains(got, want) || strings.Contains(got, "hush") || strings.Contains(got, digest[7:20]) {
			t.Errorf("%s: got %q, want %q and no key", clients, got, want)
		}
	}
}

func TestClientKeys(t *testing.T) {
	literal := written("hush-4")
	f := mustParse(t, oneModel+fmt.Sprintf("clients: {a: {key: hush-1, keys: [hush-1, hush-2, %s]}, b: {key: %s}}",
		strings.ToUpper(written("hush-3")), literal))
	byKey := f.ClientsByKey()
	for key, want := range map[string]string{
		"hush-1": "a", "hush-2": "a", "hush-3": "a", written("hush-3"): "", "": "", literal: "b", "hush-4": "",
	} {
		if got := byKey[DigestOf(key)]; got != want {
			t.Errorf("%q is the key of %q, want %q", key, got, want)
		}
	}
	if got := f.Warnings(); len(got) != 1 || !strings.Contains(got[0], `client "b" looks like a digest`) {
		t.Errorf("warnings: %q", got)
	}
	shown, err := f.Show()
	if err != nil || !strings.Contains(shown, "keys: [xxxxx, xxxxx, xxxxx]") || strings.Contains(shown, "hush") {
		t.Errorf("%v:\n%s", err, shown)
	}
}
