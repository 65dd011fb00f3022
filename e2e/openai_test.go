// Package e2e tests Weir with the official SDKs. It is a module of its own, so that users of the
// library do not inherit them.
package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// zeroConfig returns the SDK, with its own retries left on, over the library with the zero Config.
func zeroConfig(t *testing.T, script weirtest.Script) (*openai.Client, *weirtest.Provider) {
	t.Parallel()
	provider := pacedProvider(script)
	return zeroConfigClient(t, provider), provider
}

func pacedProvider(script weirtest.Script) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Key: "test-key", Script: script, TokensPerSecond: 200})
}

// zeroConfigClient is zeroConfig for any handler, with further options for the SDK.
func zeroConfigClient(t *testing.T, provider http.Handler, options ...option.RequestOption) *openai.Client {
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	transport, err := weir.New(weir.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { transport.Close() })
	options = append(options, option.WithBaseURL(server.URL+"/v1"), option.WithAPIKey("test-key"), option.WithHTTPClient(transport.Client()))
	return new(openai.NewClient(options...))
}

var (
	chatParams     = openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello.")}}
	responseParams = responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hello.")}}
)

var openAICalls = map[string]func(*testing.T, *openai.Client) (string, error){
	"chat": func(t *testing.T, c *openai.Client) (string, error) {
		answer, err := c.Chat.Completions.New(t.Context(), chatParams)
		if err != nil {
			return "", err
		}
		return answer.Choices[0].Message.Content, nil
	},
	"chat stream": func(t *testing.T, c *openai.Client) (text string, err error) {
		stream := c.Chat.Completions.NewStreaming(t.Context(), chatParams)
		defer stream.Close()
		for stream.Next() {
			text += stream.Current().Choices[0].Delta.Content
		}
		return text, stream.Err()
	},
	"responses": func(t *testing.T, c *openai.Client) (string, error) {
		answer, err := c.Responses.New(t.Context(), responseParams)
		if err != nil {
			return "", err
		}
		return answer.OutputText(), nil
	},
	"responses stream": func(t *testing.T, c *openai.Client) (text string, err error) {
		stream := c.Responses.NewStreaming(t.Context(), responseParams)
		defer stream.Close()
		for stream.Next() {
			if e := stream.Current(); e.Type == "response.output_text.delta" {
				text += e.Delta
			}
		}
		return text, stream.Err()
	},
}

func TestZeroConfigRescues(t *testing.T) {
	script := weirtest.Always(weirtest.Status(429).WithHeader("Retry-After-Ms", "20")).First(1).Or(weirtest.Always(weirtest.ErrorAfter(0)).First(2))
	for name, call := range openAICalls {
		t.Run(name, func(t *testing.T) {
			client, provider := zeroConfig(t, script)
			text, err := call(t, client)
			if err != nil || text != weirtest.Text(16) || provider.Stats().Calls != 3 {
				t.Errorf("%q, %v, %+v", text, err, provider.Stats())
			}
		})
	}
}

func TestZeroConfigRetriesDoNotMultiply(t *testing.T) {
	for name, call := range openAICalls {
		t.Run(name, func(t *testing.T) {
			client, provider := zeroConfig(t, weirtest.Always(weirtest.Status(500).WithError("boom", "It broke.")))
			_, err := call(t, client)
			if e, ok := errors.AsType[*openai.Error](err); !ok || e.StatusCode != http.StatusInternalServerError || e.Code != "boom" || provider.Stats().Calls != 3 {
				t.Errorf("%v after %d calls", err, provider.Stats().Calls)
			}
		})
	}
}

func TestZeroConfigRaisesACut(t *testing.T) {
	for _, name := range []string{"chat stream", "responses stream"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A cut that came in one read with the first content would be retried unseen. So the body
			// does not end until the SDK has been handed the reply.
			committed, commit := context.WithCancel(t.Context())
			defer commit()
			provider := pacedProvider(weirtest.Always(weirtest.EndAfter(12)))
			endLate := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				provider.ServeHTTP(w, r)
				<-committed.Done()
			})
			noteReply := option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
				defer commit()
				return next(r)
			})
			client := zeroConfigClient(t, endLate, noteReply)
			text, err := openAICalls[name](t, client)
			if err == nil || text != "1 2 3 4 5 6 7 8 9 10 11 12" {
				t.Errorf("%q, %v", text, err)
			}
		})
	}
}

func TestZeroConfigEmbeddingsAndModels(t *testing.T) {
	client, _ := zeroConfig(t, weirtest.Always(weirtest.Drop()).First(1))
	vectors, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "m", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b"}}})
	if err != nil || len(vectors.Data) != 2 {
		t.Errorf("embeddings: %v, %v", vectors, err)
	}
	models, err := client.Models.List(t.Context())
	if err != nil || len(models.Data) == 0 {
		t.Errorf("models: %v, %v", models, err)
	}
}
