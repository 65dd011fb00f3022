package chat

import "testing"

func TestObjection(t *testing.T) {
	for members, want := range map[string]bool{
		`"seed":0`:                 true,
		`"n":2`:                    true,
		`"temperature":1.1`:        true,
		`"reasoning_effort":"low"`: true,
		`"response_format":{"type":"json_object"}`: true,
		`"tools":[{"function":{"strict":true}}]`:   true,
		`"seed":null,"n":1,"temperature":1,"response_format":{"type":"text"},"tools":[{"function":{"strict":false}}]`: false,
	} {
		body := []byte("{" + members + "}")
		err := Objection("anthropic", body)
		if (err != nil) != want || Objection("openai", body) != nil {
			t.Errorf("%s: %v", members, err)
		}
	}
}
