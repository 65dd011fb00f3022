// Package weir makes calls to LLM APIs dependable.
//
// A [Transport] goes under the SDK that a program already uses. It queues for quota instead of
// bouncing off it, retries what a retry can cure, breaks the circuit to a dead model, falls back
// to another, and never lets a broken stream look whole.
//
//	t, err := weir.New(weir.Config{})
//	...
//	client := openai.NewClient(option.WithHTTPClient(t.Client()))
//
// Every reply says what it took in its X-Weir-Model, X-Weir-Attempts, X-Weir-Waited-Ms,
// X-Weir-Reason and X-Weir-Request-Id headers.
package weir
