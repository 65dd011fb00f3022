package chat

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
	"github.com/weir/weir/internal/wire/jsonscan"
)

var (
	// capNames is in rising order of precedence.
	capNames = []string{"max_tokens", "max_output_tokens", "max_completion_tokens"}
	// fieldNames is the members that a request must not repeat.
	fieldNames = append([]string{"model", "stream", "stream_options"}, capNames...)

	aboutStrings = regexp.MustCompile(`(?i)in string|escape`)
)

func decodeObject(body []byte) (object map[string]any) {
	d := json.NewDecoder(bytes.NewReader(body))
	d.UseNumber()
	if !json.Valid(body) || d.Decode(&object) != nil {
		return nil
	}
	return object
}

// refusable reports whether a valid JSON object breaks one of Read's own rules.
func refusable(body []byte) bool {
	d := json.NewDecoder(bytes.NewReader(body))
	_, _ = d.Token()
	seen := map[int]bool{}
	for d.More() {
		key, _ := d.Token()
		var value json.RawMessage
		_ = d.Decode(&value)
		f := slices.IndexFunc(fieldNames, func(name string) bool { return strings.EqualFold(name, key.(string)) })
		if f >= 0 && seen[f] ||
			key == "model" && json.Unmarshal(value, new(string)) != nil ||
			key == "stream" && json.Unmarshal(value, new(bool)) != nil {
			return true
		}
		seen[f] = true
	}
	return false
}

func FuzzRead(f *testing.F) {
	for body := range goodRequests {
		f.Add([]byte(body))
	}
	for body := range badRequests {
		f.Add([]byte(body))
	}
	f.Add([]byte(`{"M\u006fdel" : "x","stream":true,"Stream_Options":{"a":"\""},"MAX_TOKENS":5}`))
	f.Add([]byte(`{"stream":true,"stream_options":{"include_usage":false},"messages":[{"role":"user","content":"\"a\\\"\u8bed\"\"\"\"\"\\"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := Endpoint().Read(body)
		object := decodeObject(body)
		if object == nil {
			// Only the inside of a string may be wrong with what Read accepts.
			if err == nil && !aboutStrings.MatchString(json.Unmarshal(body, new(any)).Error()) {
				t.Fatal("accepted broken JSON")
			}
			return
		}
		if bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > jsonscan.MaxDepth {
			return
		}
		if (err != nil) != refusable(body) {
			t.Fatalf("Read gave %v", err)
		}
		if err != nil {
			return
		}

		want := facts{stream: object["stream"] == true, choices: max(whole(object["n"], format.MaxChoices), 1)}
		want.model, _ = object["model"].(string)
		want.previous, _ = object["previous_response_id"].(string)
		options, _ := object["stream_options"].(map[string]any)
		hasCap := false
		for _, name := range capNames {
			hasCap = hasCap || object[name] != nil
			if n := whole(object[name], format.MaxCap); n > 0 {
				want.cap = n
			}
		}
		if got := factsOf(r); got != want || r.Input < 0 {
			t.Fatalf("got %+v and %d tokens, want %+v", got, r.Input, want)
		}

		set := func(name string, value any) {
			maps.DeleteFunc(object, func(key string, _ any) bool { return strings.EqualFold(key, name) })
			object[name] = value
		}
		set("model", "edited")
		if !hasCap {
			set("max_tokens", json.Number("9"))
		}
		if r.CanAskUsage() {
			if options == nil {
				options = map[string]any{}
			}
			options["include_usage"] = true
			set("stream_options", options)
		}
		edited := bytes.Join(r.Rewrite(format.Edit{Model: "edited", Cap: 9, AskUsage: true}), nil)
		if !reflect.DeepEqual(decodeObject(edited), object) {
			t.Fatalf("rewritten as %s", edited)
		}
	})
}

func whole(v any, most int) int {
	n, _ := v.(json.Number)
	f, _ := n.Float64()
	return int(min(max(f, 0), float64(most)))
}

func FuzzFormat(f *testing.F) {
	for _, c := range streamCases {
		f.Add(c.Text)
	}
	for _, c := range editCases {
		f.Add(c.Body)
	}
	f.Fuzz(func(t *testing.T, text string) { formattest.CheckInvariants(t, Endpoint(), text) })
}
