package vendors

import (
	"net/url"
	"testing"

	"github.com/weir/weir/internal/wire/format"
)

func TestOf(t *testing.T) {
	for host, want := range map[string]string{
		"api.openai.com":                          "openai",
		"EU.API.OpenAI.com.:443":                  "openai",
		"mine.openai.azure.com":                   "azure",
		"generativelanguage.googleapis.com":       "gemini",
		"bedrock-runtime.eu-west-1.amazonaws.com": "bedrock",
		"bedrock-mantle.us-east-1.api.aws":        "bedrock-mantle",
		"bedrock-runtime.example.org":             "generic",
		"notopenrouter.ai":                        "generic",
		"api.openai.com.example.org":              "generic",
		"[::1]:8080":                              "generic",
	} {
		if got := Of(host).Name; got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}

func TestFor(t *testing.T) {
	for api, want := range map[format.API]string{"openai": "azure", "anthropic": "anthropic"} {
		if got := For("mine.services.ai.azure.com", api).Name; got != want {
			t.Errorf("%s: got %s, want %s", api, got, want)
		}
	}
}

func TestQuery(t *testing.T) {
	for _, tt := range []struct{ vendor, base, query, want string }{
		{"azure", "/openai?api-version=1", "after=f1&api-version=2", "api-version=1&after=f1"},
		{"azure", "/openai", "api-version=2024-10-21", "api-version=2024-10-21"},
		{"azure", "/openai/v1", "api-version=2024-10-21", ""},
		{"azure", "/openai/v1", "api-version=preview", "api-version=preview"},
		{"gemini", "/v1beta?a=b", "alt=sse", "a=b&alt=sse"},
	} {
		base, _ := url.Parse(tt.base)
		if got := Named(tt.vendor).Query(base, tt.query); got != tt.want {
			t.Errorf("%+v: got %q", tt, got)
		}
	}
}

func TestNamed(t *testing.T) {
	for _, name := range Names() {
		if v := Named(name); v.Name != name || v.CapField == "" || v.KeyHeader == "" {
			t.Errorf("%s: got %+v", name, v)
		}
	}
	if v := Named("nobody"); v != nil {
		t.Errorf("got %+v", v)
	}
}

func TestBurndown(t *testing.T) {
	for model, rate := range map[string]int{
		"anthropic.claude-3-5-haiku-20241022-v1:0":     1,
		"us.anthropic.claude-3-7-sonnet-20250219-v1:0": 5,
		"us.anthropic.claude-sonnet-4-5-20250929-v1:0": 5,
		"global.anthropic.claude-opus-4-8":             15,
		"global.anthropic.claude-sonnet-5":             10,
		"openai.gpt-oss-120b-1:0":                      1,
	} {
		v := Named("bedrock").ForModel(model)
		reserved, likely := v.Reserve(100, 1000, 10)
		charged := v.Charge(reserved, format.Usage{Input: 60, CacheWrite: 40, CacheRead: 500, Output: 20})
		if reserved.Total != 1100 || likely.Total != 100+10*rate || charged.Total != 100+20*rate {
			t.Errorf("%s: reserved %d, expected %d and charged %d", model, reserved.Total, likely.Total, charged.Total)
		}
	}
}

func TestCounting(t *testing.T) {
	const input, expected = 100, 200
	usage := format.Usage{Input: 50, CacheRead: 60, CacheWrite: 10, Output: 30, Reported: true}
	for _, tt := range []struct {
		vendor                    string
		limit                     int
		reserved, likely, charged Count
		failedCount               bool
	}{
		{"generic", 1000, Count{1100, 100, 1000}, Count{300, 100, 200}, Count{150, 120, 30}, false},
		{"generic", 50, Count{150, 100, 50}, Count{150, 100, 50}, Count{150, 120, 30}, false},
		{"generic", 0, Count{300, 100, 200}, Count{300, 100, 200}, Count{150, 120, 30}, false},
		{"openai", 1000, Count{1000, 100, 1000}, Count{1000, 100, 1000}, Count{1000, 120, 1000}, true},
		{"openai", 0, Count{100, 100, 200}, Count{100, 100, 200}, Count{120, 120, 200}, true},
		{"azure", 1000, Count{1100, 100, 1000}, Count{1100, 100, 1000}, Count{1100, 120, 1000}, true},
		{"anthropic", 1000, Count{300, 100, 200}, Count{300, 100, 200}, Count{90, 60, 30}, false},
		{"gemini", 1000, Count{100, 100, 0}, Count{100, 100, 0}, Count{120, 120, 0}, false},
		{"groq", 1000, Count{1100, 100, 1000}, Count{300, 100, 200}, Count{90, 60, 30}, false},
	} {
		v := Named(tt.vendor)
		reserved, likely := v.Reserve(input, tt.limit, expected)
		if charged := v.Charge(reserved, usage); reserved != tt.reserved || likely != tt.likely || charged != tt.charged {
			t.Errorf("%+v: got %v, %v, %v", tt, reserved, likely, charged)
		}
		if got := v.Charge(reserved, format.Usage{}); got != reserved {
			t.Errorf("%s: charged %v with no usage", tt.vendor, got)
		}
		var want Count
		if tt.failedCount {
			want = reserved
		}
		if got := v.ChargeFailed(reserved); got != want {
			t.Errorf("%s: charged %v for a failure, want %v", tt.vendor, got, want)
		}
	}
}
