// Package testenv gives tests the real programs that they need, on loopback.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Need skips the test if a program is not installed. In CI, which sets WEIR_CI, it fails instead.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("WEIR_CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(program, "is not installed")
	}
}

// Redis is a redis-server that lasts as long as its test.
type Redis struct {
	*os.Process
	Port string
}

// FreePort returns a port that was free a moment ago.
func FreePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// StartRedis starts a server on a port, with further arguments.
func StartRedis(t testing.TB, port string, args ...string) *Redis {
	t.Helper()
	Need(t, "redis-server")
	cmd := exec.Command("redis-server", append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...)...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	Eventually(t, "redis-server listens", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return &Redis{cmd.Process, port}
}

// URL returns the server's address.
func (s *Redis) URL() string { return "redis://127.0.0.1:" + s.Port }

// Command runs redis-cli on the server, and returns what it printed.
func (s *Redis) Command(args ...string) string {
	out, _ := exec.Command("redis-cli", append([]string{"-h", "127.0.0.1", "-p", s.Port}, args...)...).CombinedOutput()
	return strings.TrimSpace(string(out))
}

// Eventually waits until something holds, and fails the test if that takes a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("waited in vain until", what)
		}
	}
}
