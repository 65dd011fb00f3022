package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// A toolLoop starts a conversation, and returns a function that takes its next turn. That function
// answers the model's tool call with the result, for the turn after. It returns the model's text or the
// name of its tool. The model may answer in text only if the turn is the last.
type toolLoop func(t *testing.T, a ask, thinks bool) (turn func(result string, last bool) (string, error))

func messagesLoop(t *testing.T, a ask, thinks bool) func(string, bool) (string, error) {
	c := anthropic.NewClient(anthropicoption.WithBaseURL(a.url), anthropicoption.WithAPIKey("caller"),
		anthropicoption.WithHTTPClient(a.http), anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{
		Model: "claude", MaxTokens: 4096,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello."))},
		Tools:    []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "say", InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{}}}}},
	}
	if thinks {
		params.Thinking = anthropic.ThinkingConfigParamUnion{OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{}}
	}
	return func(result string, last bool) (said string, err error) {
		params.ToolChoice = anthropic.ToolChoiceUnionParam{}
		if !last {
			params.ToolChoice.OfAny = &anthropic.ToolChoiceAnyParam{}
		}
		answer, err := claudeAnswer(t, &c.Messages, params, a.stream)
		if err != nil {
			return "", err
		}
		if thought := answer.Content[0].Type == "thinking"; thought != (thinks && !last) {
			t.Errorf("the answer begins with %s", answer.Content[0].Type)
		}
		block := answer.Content[len(answer.Content)-1]
		params.Messages = append(params.Messages, answer.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(block.ID, result, false)))
		return block.Text + block.Name, nil
	}
}

func chatLoop(t *testing.T, a ask, thinks bool) func(string, bool) (string, error) {
	c := openai.NewClient(option.WithBaseURL(a.url+"/v1"), option.WithAPIKey("caller"), option.WithHTTPClient(a.http), option.WithMaxRetries(0))
	params := openai.ChatCompletionNewParams{
		Model:    "claude",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello.")},
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "say"})},
	}
	if thinks {
		params.ReasoningEffort = openai.ReasoningEffortLow
	}
	return func(result string, last bool) (said string, err error) {
		params.ToolChoice.OfAuto = openai.String("required")
		if last {
			params.ToolChoice.OfAuto = openai.String("auto")
		}
		answer, err := chatAnswer(t, &c, params, a.stream)
		if err != nil {
			return "", err
		}
		message := answer.Choices[0].Message
		said = message.Content
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			said += call.Function.Name
			params.Messages = append(params.Messages, openai.ToolMessage(result, call.ID))
		}
		return said, nil
	}
}

func TestToolLoopFallsAcrossClouds(t *testing.T) {
	for caller, loop := range map[string]toolLoop{"messages": messagesLoop, "chat": chatLoop} {
		for _, stream := range []bool{false, true} {
			for _, thinks := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/stream=%t/thinks=%t", caller, stream, thinks), func(t *testing.T) {
					t.Parallel()
					fallAcrossClouds(t, loop, stream, thinks)
				})
			}
		}
	}
}

// fallAcrossClouds takes three turns, and each platform goes down once it has served one. Every
// simulator refuses the others' thinking, which is the hardest case.
func fallAcrossClouds(t *testing.T, loop toolLoop, stream, thinks bool) {
	platforms := []struct {
		name, model string
		provider    weir.Provider
		price       weir.Price
		said        string
		sim         *weirtest.Provider
	}{
		{name: "anthropic", model: "claude-sonnet-5", provider: weir.Provider{API: weir.Anthropic}, price: weir.Price{Input: 3, Output: 15}, said: "say"},
		{name: "bedrock", model: "us.anthropic.claude-sonnet-5", provider: weir.Provider{Cloud: weir.Bedrock, Region: "us-east-1"}, price: weir.Price{Input: 4, Output: 17}, said: "say"},
		{
			name: "vertex", model: "claude-sonnet-5@20260101", provider: weir.Provider{Cloud: weir.Vertex, API: weir.Anthropic, Project: "acme", Region: "global"},
			price: weir.Price{Input: 5, Output: 19}, said: "The tool returned: from bedrock",
		},
	}
	var spent, calls atomic.Int64
	config := weir.Config{
		Defaults:  weir.Policy{Timeouts: weir.Timeouts{Connect: new(connectTimeout)}, Retry: weir.Retry{BaseDelay: new(time.Millisecond)}},
		Providers: map[string]weir.Provider{},
		Models:    map[string]weir.Model{},
		Routes:    map[string]weir.Route{"claude": {Models: []string{"anthropic", "bedrock", "vertex"}}},
		OnEvent: func(_ context.Context, e weir.Event) {
			if e.Kind == weir.EventCall {
				spent.Add(int64(e.Usage.Cost))
				calls.Add(1)
			}
		},
	}
	for i := range platforms {
		p := &platforms[i]
		p.provider.APIKey = "key-of-" + p.name
		p.sim, p.provider.BaseURL = provideCloud(t, weirtest.Config{
			Cloud: weirtest.Cloud(p.provider.Cloud), Key: p.provider.APIKey, Models: []string{p.model}, Strict: true,
			ToolCalls: []weirtest.ToolCall{{Name: "say", Arguments: `{"text":"Hello."}`}},
		})
		if p.provider.Cloud == "" {
			p.provider.BaseURL += "/v1"
		}
		config.Providers[p.name] = p.provider
		config.Models[p.name] = weir.Model{Provider: p.name, Name: p.model, Price: &p.price}
	}
	transport, err := weir.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer transport.Close()

	turn := loop(t, ask{url: strings.TrimSuffix(platforms[0].provider.BaseURL, "/v1"), http: transport.Client(), stream: stream}, thinks)
	var billed weir.USD
	for i, p := range platforms {
		said, err := turn("from "+p.name, i == len(platforms)-1)
		stats := p.sim.Stats()
		if err != nil || said != p.said || stats.Answered != 1 {
			t.Fatalf("turn %d: %q, with error %v; %s counts %+v", i+1, said, err, p.name, stats)
		}
		const perMillion = weir.Dollar / 1e6
		billed += perMillion * weir.USD(stats.InputTokens*int(p.price.Input)+stats.OutputTokens*int(p.price.Output))
		p.sim.SetScript(weirtest.Always(weirtest.Status(http.StatusServiceUnavailable)))
	}
	testenv.Eventually(t, "every call is reported", func() bool { return int(calls.Load()) == len(platforms) })
	if got := weir.USD(spent.Load()); got != billed {
		t.Errorf("Weir counts %v, and the platforms bill %v", got, billed)
	}
}
