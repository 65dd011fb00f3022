package gateway

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/prefix"
)

// settings are one version of the configuration file, with what requests need worked out in advance.
// They never change once made. A reload swaps in new ones, and a request keeps those it began with.
type settings struct {
	config.File

	clientByKey map[config.KeyDigest]string // the name of the client that has each key
	modelNames  []string                    // of models and routes, sorted, without the prefixes
	onLoopback  bool                        // only this machine can reach the address
	maxBody     int64                       // max_body, or its default
	certificate *tls.Certificate            // nil without TLS

	// keysUnguarded is set if the gateway holds providers' keys and asks its callers for none, so that
	// anyone who reaches it can spend them.
	keysUnguarded bool
}

func newSettings(f config.File) (*settings, error) {
	addr, err := net.ResolveTCPAddr("tcp", f.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	engineConfig, err := f.Engine().Resolve()
	if err != nil {
		return nil, err
	}
	s := &settings{
		File:          f,
		clientByKey:   f.ClientsByKey(),
		modelNames:    modelNames(f),
		onLoopback:    addr.IP.IsLoopback(),
		maxBody:       int64(engineConfig.MaxBody),
		keysUnguarded: f.HoldsKeys() && len(f.Clients) == 0,
	}
	if s.keysUnguarded && !s.onLoopback && !f.AllowAnonymous {
		return nil, fmt.Errorf("listen: %s is not a loopback address, and whoever reached it could spend "+
			"the providers' keys; add clients, or set allow_anonymous", f.Listen)
	}
	s.certificate, err = f.TLS.Load()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func modelNames(f config.File) []string {
	names := slices.Collect(maps.Keys(f.Models))
	names = slices.AppendSeq(names, maps.Keys(f.Routes))
	slices.Sort(names)
	names = slices.Compact(names)
	return slices.DeleteFunc(names, prefix.Is)
}

// modelsFor returns the names that a client may ask for. The caller must not change them.
func (s *settings) modelsFor(client string) []string {
	allowed := s.Clients[client].Routes
	if len(allowed) == 0 {
		return s.modelNames
	}
	forbidden := func(name string) bool { return !slices.Contains(allowed, name) }
	return slices.DeleteFunc(slices.Clone(s.modelNames), forbidden)
}
