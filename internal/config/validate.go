package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
)

// findings are the problems that a check has found.
type findings []*weir.ConfigError

func (errs *findings) check(ok bool, problem string, path ...string) {
	if !ok {
		*errs = append(*errs, &weir.ConfigError{Path: path, Problem: problem})
	}
}

// validate adds to the engine's checks those of a program, whose requests have no URL of their own.
func (f File) validate() (errs findings) {
	_, port, _ := net.SplitHostPort(f.Listen)
	_, err := strconv.ParseUint(port, 10, 16)
	errs.check(err == nil, "must be a host and a port, as in "+defaultListen, "listen")
	errs.check(f.Redis == Redis{} || isURL(f.Redis.URL, "redis", "rediss"), "must be like redis://127.0.0.1:6379, or begin with rediss:// for TLS", "redis", "url")
	errs.check(!strings.ContainsAny(f.Redis.Prefix, "{}"), "must not hold braces", "redis", "prefix")
	errs.check(f.Heartbeat == 0 || f.Heartbeat >= 100*time.Millisecond, "must be at least 100ms, or 0 for none", "heartbeat")
	errs.check(f.Drain.Delay >= 0, "must not be negative", "drain", "delay")
	errs.check(f.Drain.Timeout >= 0, "must not be negative", "drain", "timeout")
	errs.check(f.DataDir != "", "must not be empty", "data_dir")
	for i, host := range f.AllowedHosts {
		errs.check(host != "" && !strings.Contains(host, "/"), "must be a host's name, with no scheme", "allowed_hosts", strconv.Itoa(i))
	}
	errs.check(len(f.Models) > 0, `at least one model is required; the name "*" stands for any`, "models")
	for name, m := range f.Models {
		errs.check(m.Provider != "", "is required", "models", name, "provider")
	}

	owners := map[string]string{f.AdminKey: "admin_key"}
	for _, name := range slices.Sorted(maps.Keys(f.Clients)) {
		key := f.Clients[name].Key
		errs.check(key != "", "is required", "clients", name, "key")
		errs.check(strings.TrimSpace(key) == key, "must not begin or end with a space or a line break", "clients", name, "key")
		errs.check(key == "" || owners[key] == "", "is the same as "+owners[key], "clients", name, "key")
		owners[key] = fmt.Sprintf("that of %q", name)
	}
	for i, t := range f.Alerts {
		at, paging := strconv.Itoa(i), t.Kind == alert.PagerDuty
		errs.check(paging || t.Kind == alert.Slack || t.Kind == alert.Webhook, "must be slack, pagerduty or webhook", "alerts", at, "kind")
		errs.check(paging && t.URL == "" || isURL(t.URL, "http", "https"), "must begin with https:// or http://, and have a host", "alerts", at, "url")
		errs.check(paging == (t.RoutingKey != ""), "is required for pagerduty, and only for that", "alerts", at, "routing_key")
	}

	_, err = f.Engine().Resolve()
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			e, _ := errors.AsType[*weir.ConfigError](err)
			errs = append(errs, e)
		}
	}
	return errs
}

func isURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && slices.Contains(schemes, u.Scheme)
}

func (f File) validateFiles() (errs findings) {
	for name, p := range f.Providers {
		_, err := authorities(p.CAFile)
		errs.check(err == nil, fmt.Sprint(err), "providers", name, "ca_file")
	}
	_, err := authorities(f.Redis.CAFile)
	errs.check(err == nil, fmt.Sprint(err), "redis", "ca_file")
	_, err = f.TLS.Load()
	errs.check(err == nil, fmt.Sprint(err), "tls")
	return errs
}
