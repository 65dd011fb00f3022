package estimate

import (
	"testing"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/messages"
)

func request(input, limit, choices int) *format.Request {
	return &format.Request{Endpoint: messages.Endpoint(), Input: input, Cap: limit, LargestCap: limit, Choices: choices}
}

func TestForecastOfANewModel(t *testing.T) {
	tests := []struct {
		name       string
		request    *format.Request
		defaultCap int
		want       Forecast
	}{
		{"no cap", request(100, 0, 1), 0, Forecast{Input: 100, Output: 256, Feared: 16_384}},
		{"the model's cap", request(100, 0, 1), 50, Forecast{Input: 100, Output: 256, Cap: 50, Feared: 50, Bound: 50}},
		{"its own cap, twice", request(100, 70, 2), 50, Forecast{Input: 100, Output: 512, Cap: 140, Feared: 140, Bound: 140}},
	}
	for _, tt := range tests {
		var e Estimator
		if got := e.Forecast(tt.request, tt.defaultCap); got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestLearning(t *testing.T) {
	var e Estimator
	r := request(10_000, 0, 1)
	for range 100 {
		e.Learn(r, format.Usage{Input: 15_000, CacheRead: 5_000, Output: 1000})
	}
	learned := e.Forecast(r, 0)
	if learned.Input < 19_900 || learned.Input > 20_000 || learned.Output < 999 || learned.Output > 1000 {
		t.Errorf("learned %+v, want about 20,000 in and 1,000 out", learned)
	}

	// Input that was on the server says nothing of the tokenizer.
	e.Learn(r, format.Usage{Input: 1_000_000, Output: 1000})
	if got := e.Forecast(r, 0).Input; got != learned.Input {
		t.Errorf("the input went from %d to %d", learned.Input, got)
	}
}
