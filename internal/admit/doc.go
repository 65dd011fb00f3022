// Package admit decides when an attempt may be sent, so that callers queue for a quota instead of
// bouncing off it.
//
// Policy and mechanism are apart. A [Gate] works out the [Rules] of a quota from what is configured,
// what the provider states in headers, and what its refusals give away. A [Ledger] enforces them:
// it keeps one meter for each rule, the slots in use and any pause, and takes from all of them or
// from none. What the ledger turns away waits in the gate's queue, and only its head asks again.
//
// A meter is a token bucket, optionally with a log that keeps any one period within the limit.
// Even pacing under both is safe for every way that providers count: buckets, fixed windows and
// sliding windows. Configured and stated limits have separate meters, which is what makes a
// configured limit a ceiling.
package admit
