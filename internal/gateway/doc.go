// Package gateway serves a [weir.Transport] over HTTP, to programs in any language.
//
// The Transport, which this package calls the engine, makes every decision about a call. The gateway
// adds what a server needs around it. A call passes through these files:
//
//	routes.go     tells calls from probes and the operator's pages
//	relay.go      hands the call to the engine, and copies the reply back
//	access.go     decides who may call, and who may see the operator's pages
//	deadline.go   hangs up on a client that sends or reads too slowly
//	heartbeat.go  keeps a silent stream alive
//
// The process's life is in gateway.go (start and close), serve.go (listen and drain) and reload.go.
// What the operator sees is in status.go, conditions.go, calls.go, log.go and tracing.go.
// What it writes down of its calls is in usage.go and accesslog.go.
package gateway
