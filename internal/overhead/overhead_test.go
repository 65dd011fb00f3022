package main

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

// The bare relay is the running program, which here is the test.
func TestMain(m *testing.M) {
	if isRelay() {
		main()
	}
	m.Run()
}

func needProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("CPU time is read from Linux's /proc")
	}
}

func TestEveryWorkloadIsMeasured(t *testing.T) {
	needProc(t)
	for name, w := range workloads {
		cells, err := compareCPU(t.Context(), []proxy{bareRelay(), bareRelay()}, w, options{rounds: 1, turn: time.Millisecond})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if len(cells) != 2 || !strings.Contains(cells[1], "x (") {
			t.Errorf("%s: got %q, want a time and a ratio to it", name, cells)
		}
	}
}

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	needProc(t)
	w := workloads["small"]
	w.answer = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, completion[1:]) }
	_, err := compareCPU(t.Context(), []proxy{bareRelay()}, w, options{rounds: 1, turn: time.Millisecond})
	if err == nil || !strings.Contains(err.Error(), "wrong answer") {
		t.Errorf("got %v, want a wrong answer", err)
	}
}
