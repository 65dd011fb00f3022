package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"google.golang.org/genai"
)

// ask is one call for a client to make.
type ask struct {
	url          string // with no version
	http         *http.Client
	stream, tool bool
}

// A client makes a call with an official SDK, its retries on, and returns the text or the tool's name and arguments.
type client func(*testing.T, ask) (string, error)

func openAIGo(t *testing.T, a ask) (said string, err error) {
	c := openai.NewClient(option.WithBaseURL(a.url+"/v1"), option.WithAPIKey("test-key"), option.WithHTTPClient(a.http))
	params := chatParams
	if a.tool {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "say"}))
	}
	whole, err := chatAnswer(t, &c, params, a.stream)
	for _, choice := range whole.Choices {
		said += choice.Message.Content
		for _, call := range choice.Message.ToolCalls {
			said += call.Function.Name + call.Function.Arguments
		}
	}
	return said, err
}

// chatAnswer returns as much of an answer as came, even with an error.
func chatAnswer(t *testing.T, c *openai.Client, params openai.ChatCompletionNewParams, streamed bool) (*openai.ChatCompletion, error) {
	if !streamed {
		answer, err := c.Chat.Completions.New(t.Context(), params)
		return cmp.Or(answer, new(openai.ChatCompletion)), err
	}
	var whole openai.ChatCompletionAccumulator
	stream := c.Chat.Completions.NewStreaming(t.Context(), params)
	defer stream.Close()
	for stream.Next() {
		if !whole.AddChunk(stream.Current()) {
			t.Error("the SDK cannot add a chunk to those before")
		}
	}
	return &whole.ChatCompletion, stream.Err()
}

func anthropicGo(t *testing.T, a ask) (string, error) {
	c := anthropic.NewClient(anthropicoption.WithBaseURL(a.url), anthropicoption.WithAPIKey("test-key"), anthropicoption.WithHTTPClient(a.http))
	return askClaude(t, &c.Messages, "m", a)
}

func askClaude(t *testing.T, messages *anthropic.MessageService, model anthropic.Model, a ask) (said string, err error) {
	params := anthropic.MessageNewParams{Model: model, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello."))}}
	if a.tool {
		schema := anthropic.ToolInputSchemaParam{Properties: map[string]any{}}
		params.Tools = []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "say", InputSchema: schema}}}
	}
	whole, err := claudeAnswer(t, messages, params, a.stream)
	for _, block := range whole.Content {
		said += block.Text + block.Name + string(block.Input)
	}
	return said, err
}

// claudeAnswer returns as much of an answer as came, even with an error.
func claudeAnswer(t *testing.T, messages *anthropic.MessageService, params anthropic.MessageNewParams, streamed bool) (*anthropic.Message, error) {
	whole := new(anthropic.Message)
	if !streamed {
		answer, err := messages.New(t.Context(), params)
		return cmp.Or(answer, whole), err
	}
	stream := messages.NewStreaming(t.Context(), params)
	defer stream.Close()
	for stream.Next() {
		if err := whole.Accumulate(stream.Current()); err != nil {
			t.Error(err)
		}
	}
	return whole, stream.Err()
}

func geminiGo(t *testing.T, a ask) (string, error) {
	options := genai.HTTPOptions{BaseURL: a.url} // it does not retry unless told to, and would not heed x-should-retry
	return askGemini(t, a, &genai.ClientConfig{APIKey: "test-key", Backend: genai.BackendGeminiAPI, HTTPClient: a.http, HTTPOptions: options})
}

func askGemini(t *testing.T, a ask, settings *genai.ClientConfig) (said string, err error) {
	c, err := genai.NewClient(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	config := new(genai.GenerateContentConfig)
	if a.tool {
		config.Tools = []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "say"}}}}
	}
	answers := c.Models.GenerateContentStream(t.Context(), "m", genai.Text("Hello."), config)
	if !a.stream {
		answers = func(yield func(*genai.GenerateContentResponse, error) bool) {
			yield(c.Models.GenerateContent(t.Context(), "m", genai.Text("Hello."), config))
		}
	}
	for answer, err := range answers {
		if err != nil {
			return said, err
		}
		for _, part := range answer.Candidates[0].Content.Parts {
			said += part.Text
			if part.FunctionCall != nil {
				arguments, _ := json.Marshal(part.FunctionCall.Args)
				said += part.FunctionCall.Name + string(arguments)
			}
		}
	}
	return said, nil
}

// runtime runs the scripts of one language, in the folder that has the Node SDK.
type runtime struct {
	program string
	inline  []string // the arguments before a script's text
	missing func() error
}

var runtimes = map[string]*runtime{
	"python": newRuntime("python3", "import openai", "-c"),
	"js":     newRuntime("node", `import "openai"`, "--input-type=module", "-e"),
}

func newRuntime(program, probe string, inline ...string) *runtime {
	r := &runtime{program: program, inline: inline}
	r.missing = sync.OnceValue(r.command(append(inline, probe)...).Run)
	return r
}

func (r *runtime) command(args ...string) *exec.Cmd {
	cmd := exec.Command(r.program, args...)
	cmd.Dir = "sdks"
	return cmd
}

func (r *runtime) need(t *testing.T) {
	if r.missing() != nil && os.Getenv("WEIR_CI") == "" {
		t.Skip(r.program, "or its openai package is not installed")
	}
}

// client returns a client that runs a file.
func (r *runtime) client(file string) client {
	return func(t *testing.T, a ask) (string, error) {
		r.need(t)
		delivery := "whole"
		if a.stream {
			delivery = "stream"
		}
		content := "text"
		if a.tool {
			content = "tool"
		}
		out, err := r.command(file, a.url+"/v1", delivery, content).CombinedOutput()
		var result struct{ Text, Error string }
		if err != nil || json.Unmarshal(out, &result) != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if result.Error != "" {
			return result.Text, errors.New(result.Error)
		}
		return result.Text, nil
	}
}
