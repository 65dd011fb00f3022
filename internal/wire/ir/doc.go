// Package ir is the neutral form through which a call passes from one format to another. A format that
// implements [Dialect] has one way into it and one way out, so no pair of formats has code of its own.
//
//	caller's request ─ DecodeRequest ─► Request ─ Prepare ─► EncodeRequest ─► model
//	caller's reply ◄─ Replier ◄─ Reply or Events ◄─ DecodeReply or Decoder ◄─ model
//
// What is the same for all pairs is done here, once: the fate of each field (policy.go), the order of turns
// and tool results (arrange.go), tool names and ids (fit.go), and the checks on a reply (relay.go).
//
// The form holds no signed or encrypted reasoning. Only its issuer would accept that, and a request for its
// issuer is not translated.
//
// Text stays escaped as it came, and schemas and arguments stay raw JSON. So translating is mostly copying,
// keys keep their order, and one request always gives the same bytes.
package ir
