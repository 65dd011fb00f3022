package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/weirtest"
)

// simHeaderTimeout is how long a caller has to send the headers of its request.
const simHeaderTimeout = 30 * time.Second

func simCommand() *cobra.Command {
	var flags simFlags
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Run a simulated provider that is slow, rationed and, on request, broken",
		Long:  "Run a simulated provider in the formats of OpenAI, Anthropic and Gemini.\n\n" + faultHelp,
		Example: `  weir sim --rpm 60 --tpm 30000
  weir sim --fault 503:0.2 --fault reset=5:0.1 --fault blackhole@30s-1m
  weir sim --cloud bedrock --token-lifetime 1m --fault corrupt=5:0.1
  weir sim --strict --tool-call 'Read={"file_path":"/tmp/note"}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := flags.config()
			if err != nil {
				return err
			}
			return simulate(cmd.Context(), flags.listen, config, cmd.OutOrStdout())
		},
	}
	flags.declare(cmd)
	return cmd
}

// simulate serves a provider until ctx ends. It does not drain, since a stalled call would never finish.
func simulate(ctx context.Context, address string, config weirtest.Config, out io.Writer) error {
	listener, err := listenOnLoopback(address)
	if err != nil {
		return err
	}
	p := weirtest.New(config)
	server := &http.Server{Handler: p, ReadHeaderTimeout: simHeaderTimeout}
	stopWatching := context.AfterFunc(ctx, func() { server.Close() })
	defer stopWatching()

	if config.Cloud == "" {
		fmt.Fprintf(out, "Simulating a provider at http://%s/v1\n", listener.Addr())
	} else {
		fmt.Fprintf(out, "Simulating %s at http://%s\n", config.Cloud, listener.Addr())
	}
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}

	s := p.Stats()
	fmt.Fprintf(out,
		"Calls: %d (%d answered, %d refused, %d faulted, %d invalid, %d unfinished), at most %d at once\n",
		s.Calls, s.Answered, s.Refused, s.Faulted, s.Invalid, s.Cancelled+s.InFlight, s.PeakInFlight)
	return nil
}

// listenOnLoopback refuses any address that another machine could reach.
func listenOnLoopback(address string) (*net.TCPListener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return nil, fmt.Errorf("--listen: %s is not a loopback address; use 127.0.0.1:%d", address, addr.Port)
	}
	return net.ListenTCP("tcp", addr)
}
