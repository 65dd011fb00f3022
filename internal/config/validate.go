package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
	"github.com/weir/weir/internal/credential"
)

const minHeartbeat = 100 * time.Millisecond

// findings are the problems that validation has found. Each has the path of a setting, but no line yet.
type findings []*weir.ConfigError

// add records a problem with the setting at path.
func (fs *findings) add(problem string, path ...string) {
	*fs = append(*fs, &weir.ConfigError{Path: path, Problem: problem})
}

// validate makes every check that needs nothing but the settings: the gateway's, and then the engine's.
func (f File) validate() findings {
	return slices.Concat(
		f.validateServer(),
		f.validateRedis(),
		f.validateModels(),
		f.validateClients(),
		f.validateAlerts(),
		f.validateEngine(),
	)
}

func (f File) validateServer() (found findings) {
	if !isHostPort(f.Listen) {
		found.add("must be a host and a port, as in "+defaultListen, "listen")
	}
	if f.MaxConnections < 0 {
		found.add("must not be negative", "max_connections")
	}
	if f.Heartbeat != 0 && f.Heartbeat < minHeartbeat {
		found.add(fmt.Sprintf("must be at least %v, or 0 for none", minHeartbeat), "heartbeat")
	}
	if f.Drain.Delay < 0 {
		found.add("must not be negative", "drain", "delay")
	}
	if f.Drain.Timeout < 0 {
		found.add("must not be negative", "drain", "timeout")
	}
	if f.DataDir == "" {
		found.add("must not be empty", "data_dir")
	}
	for i, host := range f.AllowedHosts {
		if host == "" || strings.Contains(host, "/") {
			found.add("must be a host's name, with no scheme", "allowed_hosts", strconv.Itoa(i))
		}
	}
	return found
}

func (f File) validateRedis() (found findings) {
	if f.Redis == (Redis{}) {
		return nil
	}
	if !isURL(f.Redis.URL, "redis", "rediss") {
		found.add("must be like redis://127.0.0.1:6379, or begin with rediss:// for TLS", "redis", "url")
	}
	// In a key, braces mark the hash tag by which Redis Cluster places it.
	if strings.ContainsAny(f.Redis.Prefix, "{}") {
		found.add("must not hold braces", "redis", "prefix")
	}
	return found
}

// validateModels is stricter than the engine. A library's request can go to the URL that it already has,
// but a gateway's has none, so the file must say where each one goes.
func (f File) validateModels() (found findings) {
	if len(f.Models) == 0 {
		found.add(`at least one model is required; the name "*" stands for any`, "models")
	}
	for name, m := range f.Models {
		if m.Provider == "" {
			found.add("is required", "models", name, "provider")
		}
	}
	return found
}

func (f File) validateAlerts() (found findings) {
	for i, target := range f.Alerts {
		index := strconv.Itoa(i)
		if !slices.Contains([]string{alert.Slack, alert.PagerDuty, alert.Webhook}, target.Kind) {
			found.add("must be slack, pagerduty or webhook", "alerts", index, "kind")
		}
		isPagerDuty := target.Kind == alert.PagerDuty
		usesDefaultURL := isPagerDuty && target.URL == ""
		if !usesDefaultURL && !isURL(target.URL, "http", "https") {
			found.add("must begin with https:// or http://, and have a host", "alerts", index, "url")
		}
		hasRoutingKey := target.RoutingKey != ""
		if hasRoutingKey != isPagerDuty {
			found.add("is required for pagerduty, and only for that", "alerts", index, "routing_key")
		}
	}
	return found
}

// validateEngine takes apart the engine's error, which joins a ConfigError for each problem.
func (f File) validateEngine() (found findings) {
	_, err := f.Engine().Resolve()
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return nil
	}
	for _, err := range joined.Unwrap() {
		finding, _ := errors.AsType[*weir.ConfigError](err)
		found = append(found, finding)
	}
	return found
}

// validateKeyFiles checks that each api_key_file holds a key.
func (f File) validateKeyFiles() (found findings) {
	for name, p := range f.Providers {
		if p.APIKeyFile == "" {
			continue
		}
		if _, err := credential.ReadKey(p.APIKeyFile); err != nil {
			found.add(err.Error(), "providers", name, "api_key_file")
		}
	}
	return found
}

// validateCertificates checks that the certificates which the settings name can be loaded.
func (f File) validateCertificates() (found findings) {
	for name, p := range f.Providers {
		if _, err := loadCAs(p.CAFile); err != nil {
			found.add(err.Error(), "providers", name, "ca_file")
		}
	}
	if _, err := loadCAs(f.Redis.CAFile); err != nil {
		found.add(err.Error(), "redis", "ca_file")
	}
	if _, err := f.TLS.Load(); err != nil {
		found.add(err.Error(), "tls")
	}
	return found
}

// isHostPort reports whether address ends in the number of a port. The host may be empty.
func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

func isURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && slices.Contains(schemes, u.Scheme)
}
