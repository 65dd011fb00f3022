// Package weirtest simulates an LLM provider: one that is slow, rationed and,
// on cue, broken. It speaks the formats of OpenAI, Anthropic and Gemini, over a
// socket or in memory, and can stand in for a [Cloud] that serves them.
//
// A request meets the key check, then the [Script], then the [Quota], and is
// then answered at the pace of its [Plan]. In memory the provider starts no
// goroutine that waits, and blocks only on timers and contexts, so it runs on
// virtual time inside a [testing/synctest] bubble.
package weirtest

// To read the code, start at Provider.respond in serve.go, which takes those steps in order. An
// answer (answer.go) is what the provider means to say, and an exchange (exchange.go) says it over
// time. Neither knows a wire format: they go through the interfaces in api.go, which the files named
// after vendors implement. A cloud (cloud.go) picks among those by path, and rewords their errors.
//
// Replies are written from string templates, and share no code with Weir's own parsers. That keeps
// every byte under the simulator's control, and lets it catch their mistakes.
