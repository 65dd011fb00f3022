package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// nginx runs as one process, keeps its connections to the provider, holds a request's body in memory, and
// sends each chunk on as it comes.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
worker_rlimit_nofile 16384;
events { worker_connections 8192; }
http {
  access_log off;
  keepalive_requests 1000000;
  client_body_buffer_size 1m;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  upstream provider {
    server UPSTREAM;
    keepalive 256;
    keepalive_requests 1000000;
  }
  server {
    listen ADDRESS backlog=4096;
    location / {
      proxy_pass http://provider;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_buffering off;
    }
  }
}
`

// The gateway has a price and a fallback. Timeouts, retries, the breaker, the watch for slowness, metrics
// and the history of usage are on by default.
const gatewayConfig = `
listen: ADDRESS
providers:
  main: {api: openai, base_url: "http://UPSTREAM/v1", api_key: sk-main-0123456789}
  spare: {api: openai, base_url: "http://UPSTREAM/spare/v1", api_key: sk-spare-0123456789}
models:
  first: {provider: main, price: {input: 1, output: 2}}
  second: {provider: spare, price: {input: 1, output: 2}}
routes:
  chat: {models: [first, second]}
`

const (
	configFile     = "config"
	startTimeout   = 10 * time.Second
	requestTimeout = 5 * time.Minute
)

// proxy says how to run one of the programs that are compared, in a folder of its own. In args and config,
// ADDRESS stands for where it listens, and UPSTREAM for where the provider does.
type proxy struct {
	name    string
	program string
	args    []string
	config  string
}

func nginx() proxy {
	// Debian keeps it off the PATH of all but root.
	onPath, _ := exec.LookPath("nginx")
	return proxy{
		name:    "nginx",
		program: cmp.Or(onPath, "/usr/sbin/nginx"),
		args:    []string{"-e", "stderr", "-p", ".", "-c", configFile},
		config:  nginxConfig,
	}
}

func bareRelay() proxy {
	return proxy{
		name:    "bare relay",
		program: "/proc/self/exe",
		args:    []string{relayFlag, "ADDRESS", "UPSTREAM"},
	}
}

func gateway(name, program string) proxy {
	return proxy{
		name:    name,
		program: program,
		args:    []string{"serve", "--config", configFile, "--log-level", "warn"},
		config:  gatewayConfig,
	}
}

// process is a running proxy, and the client that calls it.
type process struct {
	name    string
	address string
	folder  string
	cmd     *exec.Cmd
	client  *http.Client
}

// start runs the proxy in front of upstream, and returns once it listens.
func (p proxy) start(ctx context.Context, upstream string) (*process, error) {
	program, err := filepath.Abs(p.program)
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "overhead")
	if err != nil {
		return nil, err
	}

	addresses := strings.NewReplacer("ADDRESS", address, "UPSTREAM", upstream)
	cmd := exec.CommandContext(ctx, program)
	for _, arg := range p.args {
		cmd.Args = append(cmd.Args, addresses.Replace(arg))
	}
	cmd.Dir = folder
	cmd.Stderr = os.Stderr
	running := &process{
		name:    p.name,
		address: address,
		folder:  folder,
		cmd:     cmd,
		client:  &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}, Timeout: requestTimeout},
	}
	if err := running.launch(addresses.Replace(p.config)); err != nil {
		running.stop()
		return nil, fmt.Errorf("%s did not start: %w", p.name, err)
	}
	return running, nil
}

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	return l.Addr().String(), nil
}

func (p *process) launch(config string) error {
	if err := os.WriteFile(filepath.Join(p.folder, configFile), []byte(config), 0o600); err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	deadline := time.Now().Add(startTimeout)
	for {
		conn, err := net.Dial("tcp", p.address)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *process) stop() {
	p.client.CloseIdleConnections()
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill() // It may have ended by itself.
		_ = p.cmd.Wait()         // The error says only that it was killed.
	}
	os.RemoveAll(p.folder)
}

// cpuTime returns the time that the process's threads have run, in its own code and in the kernel's.
func (p *process) cpuTime() (time.Duration, error) {
	threads, err := os.ReadDir(p.procFile("task"))
	if err != nil {
		return 0, err
	}
	var total time.Duration
	for _, thread := range threads {
		var ran time.Duration
		if err := scanFile(p.procFile("task/"+thread.Name()+"/schedstat"), &ran); err != nil {
			return 0, err
		}
		total += ran
	}
	return total, nil
}

// resident returns the bytes of memory that the process has in use.
func (p *process) resident() (int64, error) {
	var mappedPages, residentPages int64
	err := scanFile(p.procFile("statm"), &mappedPages, &residentPages)
	return residentPages * int64(os.Getpagesize()), err
}

func (p *process) procFile(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}

// scanFile reads the numbers with which a file begins.
func scanFile(path string, numbers ...any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, err = fmt.Sscan(string(text), numbers...)
	return err
}
