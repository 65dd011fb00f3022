package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

// These are the choices of --cloud, --window and --hints.
var (
	simClouds = map[string]weirtest.Cloud{
		"none":    "",
		"bedrock": weirtest.Bedrock,
		"vertex":  weirtest.Vertex,
		"azure":   weirtest.Azure,
	}
	simWindows = map[string]weirtest.Window{
		"bucket":  weirtest.TokenBucket,
		"fixed":   weirtest.FixedWindow,
		"sliding": weirtest.SlidingWindow,
	}
	simHints = map[string]weirtest.Hints{
		"headers":     weirtest.LimitHeaders,
		"retry-after": weirtest.RetryAfterOnly,
		"silent":      weirtest.Silent,
	}
)

// These are the largest values of --output-tokens, --spread and --parallel-calls.
const (
	maxSimOutputTokens  = 1_000_000
	maxSimSpread        = 3
	maxSimParallelCalls = 128
)

// simFlags holds the flags of weir sim. They are unchecked until config makes a provider's settings of them.
type simFlags struct {
	listen string
	base   weirtest.Config // Most flags set a field of it.

	// These are kept as they were typed, and config parses them.
	cloud     string
	window    string
	hints     string
	faults    []string
	toolCalls []string
}

func (f *simFlags) declare(cmd *cobra.Command) {
	c := &f.base
	q := &f.base.Quota
	set := cmd.Flags()
	set.SortFlags = false // The help keeps related flags together, in the order below.
	set.StringVar(&f.listen, "listen", "127.0.0.1:8788", "the loopback `address` to serve on")
	set.StringVar(&c.Key, "key", "", "the API `key` that calls must carry (default any)")
	set.StringVar(&f.cloud, "cloud", "none", "the cloud to stand in for: bedrock, vertex, azure or none")
	set.DurationVar(&c.TokenLifetime, "token-lifetime", 0, "issue and demand credentials that last so long; needs --cloud")
	set.StringArrayVar(&c.Models, "model", nil, "the `name` of a model that exists; repeatable (default any)")
	set.BoolVar(&c.Strict, "strict", false, "refuse what the vendor refuses, even if compatible servers take it")
	set.IntVar(&q.RPM, "rpm", 0, "requests a minute (default no limit)")
	set.IntVar(&q.TPM, "tpm", 0, "tokens a minute (default no limit)")
	set.IntVar(&q.RPD, "rpd", 0, "requests a day (default no limit)")
	set.IntVar(&q.Concurrency, "concurrency", 0, "calls at once (default no limit)")
	set.StringVar(&f.window, "window", "bucket", "how --rpm and --tpm are enforced: bucket, fixed or sliding")
	set.IntVar(&q.Burst, "burst", 0, "requests that the bucket holds (default --rpm)")
	set.StringVar(&f.hints, "hints", "headers", "what is told of the quota: headers, retry-after or silent")
	set.IntVar(&c.OutputTokens, "output-tokens", 50, "the length of an answer")
	set.DurationVar(&c.FirstToken, "first-token", 300*time.Millisecond, "the wait for the first token")
	set.Float64Var(&c.TokensPerSecond, "tokens-per-second", 100, "the pace of the rest; 0 is no wait")
	set.Float64Var(&c.Spread, "spread", 0, "vary times by a log-normal factor with this `sigma`")
	set.Float64Var(&c.Tail, "tail", 0, "the `share` of calls that wait 10 to 1,000 times --first-token")
	set.Uint64Var(&c.Seed, "seed", 1, "the seed of all that is random")
	set.StringArrayVar(&f.toolCalls, "tool-call", nil,
		"call a tool as `NAME=JSON`, then repeat its result; repeatable, and the first that is offered wins")
	set.IntVar(&c.ParallelCalls, "parallel-calls", 1, "the most tool calls in one answer")
	set.StringArrayVar(&f.faults, "fault", nil, "a `fault`, as above; repeatable, and the first that strikes wins")
}

// config returns what the flags ask for, or all that is wrong with them.
func (f *simFlags) config() (weirtest.Config, error) {
	cloud, cloudErr := oneOf("--cloud", f.cloud, simClouds)
	window, windowErr := oneOf("--window", f.window, simWindows)
	hints, hintsErr := oneOf("--hints", f.hints, simHints)
	script, scriptErr := f.script()
	toolCalls, toolCallsErr := parseToolCalls(f.toolCalls)

	c := f.base
	c.Cloud = cloud
	c.Quota.Window = window
	c.Quota.Hints = hints
	c.Script = script
	c.ToolCalls = toolCalls
	return c, errors.Join(f.checkNumbers(), cloudErr, windowErr, hintsErr, scriptErr, toolCallsErr)
}

// checkNumbers returns all that is wrong with the numeric flags. Its conditions say what is valid, so
// that a NaN fails them.
func (f *simFlags) checkNumbers() error {
	var errs []error
	require := func(ok bool, complaint string) {
		if !ok {
			errs = append(errs, errors.New(complaint))
		}
	}
	c := f.base
	q := f.base.Quota
	hasBucket := q.RPM > 0 && f.window == "bucket"
	require(q.RPM >= 0, "--rpm must not be negative")
	require(q.TPM >= 0, "--tpm must not be negative")
	require(q.RPD >= 0, "--rpd must not be negative")
	require(q.Concurrency >= 0, "--concurrency must not be negative")
	require(q.Burst >= 0, "--burst must not be negative")
	require(q.Burst <= 0 || hasBucket, "--burst needs --rpm and --window bucket")
	require(1 <= c.OutputTokens && c.OutputTokens <= maxSimOutputTokens,
		fmt.Sprintf("--output-tokens must be from 1 to %d", maxSimOutputTokens))
	require(1 <= c.ParallelCalls && c.ParallelCalls <= maxSimParallelCalls,
		fmt.Sprintf("--parallel-calls must be from 1 to %d", maxSimParallelCalls))
	require(c.TokenLifetime == 0 || c.TokenLifetime >= time.Second, "--token-lifetime must be at least 1s")
	require(c.TokenLifetime == 0 || f.cloud != "none", "--token-lifetime needs --cloud")
	require(c.FirstToken >= 0, "--first-token must not be negative")
	require(c.TokensPerSecond >= 0, "--tokens-per-second must be zero or more")
	require(0 <= c.Spread && c.Spread <= maxSimSpread, fmt.Sprintf("--spread must be from 0 to %d", maxSimSpread))
	require(0 <= c.Tail && c.Tail <= 1, "--tail must be from 0 to 1")
	return errors.Join(errs...)
}

// script joins the faults into one script, in which the first that strikes wins.
func (f *simFlags) script() (weirtest.Script, error) {
	var all weirtest.Script
	var errs []error
	for i, spec := range f.faults {
		// Each fault has a seed of its own, or else their shares would pick the same calls.
		script, err := parseScript(spec, f.base.Seed+uint64(i))
		if err != nil {
			errs = append(errs, fmt.Errorf("--fault %s: %w", spec, err))
		}
		all = all.Or(script)
	}
	return all, errors.Join(errs...)
}

// parseToolCalls reads the values of --tool-call.
func parseToolCalls(specs []string) ([]weirtest.ToolCall, error) {
	var calls []weirtest.ToolCall
	var errs []error
	for _, spec := range specs {
		name, arguments, _ := strings.Cut(spec, "=")
		isObject := gjson.Valid(arguments) && gjson.Parse(arguments).IsObject()
		if name == "" || !isObject {
			errs = append(errs, fmt.Errorf(`--tool-call %s: want a name and a JSON object, as in read={"path":"a"}`, spec))
		}
		calls = append(calls, weirtest.ToolCall{Name: name, Arguments: arguments})
	}
	return calls, errors.Join(errs...)
}

// oneOf returns the choice that a flag's value names, or an error that lists the choices.
func oneOf[T any](flag, value string, choices map[string]T) (T, error) {
	choice, ok := choices[value]
	if !ok {
		names := strings.Join(slices.Sorted(maps.Keys(choices)), ", ")
		return choice, fmt.Errorf("%s: %q is not one of %s", flag, value, names)
	}
	return choice, nil
}
