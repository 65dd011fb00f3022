package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/weirtest"
)

const faultHelp = `A fault is KIND[:SHARE][@FROM-TO]. It strikes that share of calls (default all),
in that span after the first call (default always). N counts tokens (default 0).

  503            any status from 400 to 599; 429=2s adds Retry-After
  no-credit      the 429 that waiting does not cure
  drop           close the connection before the headers
  blackhole      never reply
  error=N        an error inside a 200
  reset=N        drop the connection midway
  tear=N         end in the middle of an event
  end=N          end early, as if all were well
  stall=N        fall silent
  keepalive=N    send only a comment each second
  drip=1s        a whole answer, with its tokens so far apart
  no-done        a whole answer without [DONE]`

// parseScript reads a fault in the form that faultHelp describes.
func parseScript(spec string, seed uint64) (weirtest.Script, error) {
	spec, span, timed := strings.Cut(spec, "@")
	spec, share, shared := strings.Cut(spec, ":")
	kind, arg, _ := strings.Cut(spec, "=")
	fault, err := parseFault(kind, arg)
	if err != nil {
		return nil, err
	}
	script := weirtest.Always(fault)
	if shared {
		p, err := strconv.ParseFloat(share, 64)
		if err != nil || math.IsNaN(p) || p < 0 || p > 1 {
			return nil, fmt.Errorf("%q is not a share from 0 to 1", share)
		}
		script = script.Share(p, seed)
	}
	if timed {
		start, end, _ := strings.Cut(span, "-")
		from, errFrom := time.ParseDuration(start)
		to, errTo := time.ParseDuration(end)
		if errFrom != nil || errTo != nil || to <= from {
			return nil, fmt.Errorf("%q is not a span such as 10s-40s", span)
		}
		script = script.During(from, to)
	}
	return script, nil
}

func parseFault(kind, arg string) (none weirtest.Fault, _ error) {
	if fault, ok := map[string]weirtest.Fault{
		"no-credit": weirtest.NoCredit(),
		"drop":      weirtest.Drop(),
		"blackhole": weirtest.BlackHole(),
		"no-done":   weirtest.NoDone(),
	}[kind]; ok {
		if arg != "" {
			return none, fmt.Errorf("%s takes no value", kind)
		}
		return fault, nil
	}

	if after, ok := map[string]func(int) weirtest.Fault{
		"error":     weirtest.ErrorAfter,
		"reset":     weirtest.ResetAfter,
		"tear":      weirtest.TearAfter,
		"end":       weirtest.EndAfter,
		"stall":     func(n int) weirtest.Fault { return weirtest.StallAfter(n, 0) },
		"keepalive": func(n int) weirtest.Fault { return weirtest.StallAfter(n, time.Second) },
	}[kind]; ok {
		n, err := strconv.Atoi(cmp.Or(arg, "0"))
		if err != nil || n < 0 {
			return none, fmt.Errorf("%q is not a number of tokens", arg)
		}
		return after(n), nil
	}

	status, err := strconv.Atoi(kind)
	if kind != "drip" && (err != nil || status < 400 || status > 599) {
		return none, fmt.Errorf("%q is neither a status from 400 to 599 nor a kind that weir sim --help lists", kind)
	}
	if kind != "drip" && arg == "" {
		return weirtest.Status(status), nil
	}
	d, err := time.ParseDuration(arg)
	if err != nil || d <= 0 {
		return none, fmt.Errorf("%q is not a duration, as in %s=2s", arg, kind)
	}
	if kind == "drip" {
		return weirtest.Drip(d), nil
	}
	return weirtest.Status(status).WithHeader("Retry-After", fmt.Sprintf("%.0f", math.Ceil(d.Seconds()))), nil
}
