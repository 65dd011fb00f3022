package calls

import (
	"net/url"
	"strings"
	"testing"
)

func TestAnIDIsFoundInWhatWasPasted(t *testing.T) {
	const id = "5f1c09e2a47b33d0"
	for _, pasted := range []string{
		id,
		" \t" + id + "\u00a0\r\n",
		strings.ToUpper(id),
		"X-Weir-Request-Id: " + id,
		"< x-weir-request-id:" + id + "\r",
		`'x-weir-request-id': '` + id + `',`,
		"Cf-Ray: 8a1b2c3d4e5f6a7b-LHR\r\nX-Weir-Request-Id: " + id + "\r\nX-Weir-Waited-Ms: 0",
		"level=INFO msg=retry request=" + id + " route=chat",
	} {
		if q, err := ParseQuery("id=" + url.QueryEscape(pasted)); q.ID != id {
			t.Errorf("%q gave %q, %v", pasted, q.ID, err)
		}
	}
}

func TestABadParameterIsNamed(t *testing.T) {
	for raw, want := range map[string]string{
		"id=5f1c09e2a47b33d":     "16 hexadecimal digits",
		"id=5f1c09e2a47b33d00":   "16 hexadecimal digits",
		"id=req_123":             "a provider's own ID",
		"outcome=failed,bad":     `outcome "bad" is not`,
		"limit=0":                "limit must be",
		"limit=501":              "from 1 to 500",
		"limit=ten":              "limit must be",
		"before=-1":              "before must be",
		"clinet=a":               `no parameter "clinet"`,
		"client=a&client=b":      `"client" is given more than once`,
		"model=%zz":              "malformed",
		strings.Repeat("x", 999): `"` + strings.Repeat("x", 40) + `";`,
	} {
		if _, err := ParseQuery(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", raw, err, want)
		}
	}
}

func FuzzParseQuery(f *testing.F) {
	f.Add("id=&client=&model=&outcome=&limit=&before=")
	f.Add("id=X-Weir-Request-Id:+5f1c09e2a47b33d0&outcome=troubled,failed,in_flight&limit=500&before=7")
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := ParseQuery(raw)
		if err != nil {
			return
		}
		if q.Limit < 1 || q.Limit > maxLimit || q.ID != "" && len(q.ID) != 16 || len(q.Outcomes) > len(outcomes) {
			t.Errorf("%q gave %+v", raw, q)
		}
	})
}
