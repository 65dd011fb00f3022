package testenv

import (
	"runtime/debug"
	"slices"
	"testing"
)

// Simulation marks a test that measures how thousands of calls fare on virtual time. The race detector
// makes those ten times slower, and sees the same code in the shorter tests beside them. So the test is
// skipped under it, and `make test` runs its package once more without.
func Simulation(t testing.TB) {
	t.Helper()
	build, _ := debug.ReadBuildInfo()
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("a simulation, which runs without the race detector")
	}
}
