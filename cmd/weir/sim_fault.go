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
  corrupt=N      on Bedrock, a frame with a wrong checksum
  oversize=N     on Bedrock, the start of a frame of 1 GiB
  end=N          end early, as if all were well
  stall=N        fall silent
  keepalive=N    send only a comment each second
  drip=1s        a whole answer, with its tokens so far apart
  no-done        a whole answer without [DONE]`

// plainFaults are the kinds of fault that take no value.
var plainFaults = map[string]weirtest.Fault{
	"no-credit": weirtest.NoCredit(),
	"drop":      weirtest.Drop(),
	"blackhole": weirtest.BlackHole(),
	"no-done":   weirtest.NoDone(),
}

// midwayFaults are the kinds of fault whose value is the number of tokens that are sent before them.
var midwayFaults = map[string]func(tokens int) weirtest.Fault{
	"error":     weirtest.ErrorAfter,
	"reset":     weirtest.ResetAfter,
	"tear":      weirtest.TearAfter,
	"corrupt":   weirtest.CorruptAfter,
	"oversize":  weirtest.OversizeAfter,
	"end":       weirtest.EndAfter,
	"stall":     func(n int) weirtest.Fault { return weirtest.StallAfter(n, 0) },
	"keepalive": func(n int) weirtest.Fault { return weirtest.StallAfter(n, time.Second) },
}

// parseScript reads a fault in the form that faultHelp describes. The seed picks the calls of its share.
func parseScript(spec string, seed uint64) (weirtest.Script, error) {
	spec, spanText, hasSpan := strings.Cut(spec, "@")
	spec, shareText, hasShare := strings.Cut(spec, ":")
	kind, value, _ := strings.Cut(spec, "=")

	fault, err := parseFault(kind, value)
	if err != nil {
		return nil, err
	}
	script := weirtest.Always(fault)
	if hasShare {
		share, err := parseShare(shareText)
		if err != nil {
			return nil, err
		}
		script = script.Share(share, seed)
	}
	if hasSpan {
		from, to, err := parseSpan(spanText)
		if err != nil {
			return nil, err
		}
		script = script.During(from, to)
	}
	return script, nil
}

func parseShare(text string) (float64, error) {
	share, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(share) || share < 0 || share > 1 {
		return 0, fmt.Errorf("%q is not a share from 0 to 1", text)
	}
	return share, nil
}

func parseSpan(text string) (from, to time.Duration, err error) {
	fromText, toText, _ := strings.Cut(text, "-")
	from, fromErr := time.ParseDuration(fromText)
	to, toErr := time.ParseDuration(toText)
	if fromErr != nil || toErr != nil || to <= from {
		return 0, 0, fmt.Errorf("%q is not a span such as 10s-40s", text)
	}
	return from, to, nil
}

// parseFault reads KIND=VALUE, where the value may be empty.
func parseFault(kind, value string) (weirtest.Fault, error) {
	if fault, ok := plainFaults[kind]; ok {
		if value != "" {
			return weirtest.Fault{}, fmt.Errorf("%s takes no value", kind)
		}
		return fault, nil
	}
	if after, ok := midwayFaults[kind]; ok {
		tokens, err := strconv.Atoi(cmp.Or(value, "0"))
		if err != nil || tokens < 0 {
			return weirtest.Fault{}, fmt.Errorf("%q is not a number of tokens", value)
		}
		return after(tokens), nil
	}
	if kind == "drip" {
		gap, err := parseFaultDuration(kind, value)
		if err != nil {
			return weirtest.Fault{}, err
		}
		return weirtest.Drip(gap), nil
	}
	return parseStatusFault(kind, value)
}

// parseStatusFault reads a kind that is an HTTP status. Its value, if any, is the wait for Retry-After.
func parseStatusFault(kind, value string) (weirtest.Fault, error) {
	status, err := strconv.Atoi(kind)
	if err != nil || status < 400 || status > 599 {
		return weirtest.Fault{}, fmt.Errorf(
			"%q is neither a status from 400 to 599 nor a kind that weir sim --help lists", kind)
	}
	fault := weirtest.Status(status)
	if value == "" {
		return fault, nil
	}
	wait, err := parseFaultDuration(kind, value)
	if err != nil {
		return weirtest.Fault{}, err
	}
	wholeSeconds := fmt.Sprintf("%.0f", math.Ceil(wait.Seconds()))
	return fault.WithHeader("Retry-After", wholeSeconds), nil
}

func parseFaultDuration(kind, value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a duration, as in %s=2s", value, kind)
	}
	return d, nil
}
