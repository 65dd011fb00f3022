package weirotel

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/weir/weir"
)

// providerNames has the conventions' names for vendors, where they differ from Weir's.
var providerNames = map[string]string{
	"azure":          "azure.ai.openai",
	"bedrock":        "aws.bedrock",
	"bedrock-mantle": "aws.bedrock",
	"gemini":         "gcp.gemini",
	"mistral":        "mistral_ai",
	"generic":        "openai",
}

// operationName returns the conventions' name for an event's operation. To them, every API for a
// conversation is "chat".
func operationName(e *weir.Event) string {
	if e.Operation == "responses" || e.Operation == "messages" {
		return "chat"
	}
	return e.Operation
}

// providerModel returns the name that the provider was asked for, by which backends look up a price.
func providerModel(e *weir.Event) string { return cmp.Or(e.ProviderModel, e.Model) }

// attemptAttributes returns the GenAI attributes. Only the spans of attempts have them, so that a sum
// over spans counts each token once.
func attemptAttributes(e *weir.Event) []attribute.KeyValue {
	u := &e.Usage
	attributes := []attribute.KeyValue{
		semconv.GenAIOperationNameKey.String(operationName(e)),
		semconv.GenAIProviderNameKey.String(cmp.Or(providerNames[e.Vendor], e.Vendor)),
		semconv.GenAIRequestModel(providerModel(e)),
		semconv.GenAIRequestStream(e.Stream),
		// The conventions count cached tokens as input, where Weir keeps them apart.
		semconv.GenAIUsageInputTokens(u.Input + u.CacheRead + u.CacheWrite),
		semconv.GenAIUsageOutputTokens(u.Output),
		semconv.GenAIUsageCacheReadInputTokens(u.CacheRead),
		semconv.GenAIUsageCacheCreationInputTokens(u.CacheWrite),
		// Reasoning is part of the output. Under the conventions' name for it, backends that add up what
		// they find below gen_ai.usage would count it a second time.
		attribute.Int("weir.reasoning_tokens", u.Reasoning),
		attribute.String("weir.model", e.Model),
		attribute.String("weir.provider", e.Provider),
	}
	if e.FirstToken > 0 {
		attributes = append(attributes, semconv.GenAIResponseTimeToFirstChunk(e.FirstToken.Seconds()))
	}
	return attributes
}

// callAttributes returns what only the span of a call has.
func callAttributes(e *weir.Event) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("weir.request_id", e.RequestID),
		attribute.String("weir.model", e.Model),
		attribute.String("weir.route", e.Route),
		attribute.String("weir.client", e.Client),
		attribute.Int("weir.attempts", e.Attempt),
		attribute.String("weir.reason", e.Reason),
	}
}

// outcomeAttributes returns how an attempt or a call ended.
func outcomeAttributes(e *weir.Event) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.String("weir.verdict", string(e.Verdict)),
		attribute.String("weir.role", string(e.Role)),
		attribute.Float64("weir.wait", e.Wait.Seconds()),
	}
	if e.Status != 0 {
		attributes = append(attributes, semconv.HTTPResponseStatusCode(e.Status))
	}
	if !e.Usage.Unpriced {
		attributes = append(attributes,
			attribute.Float64("weir.cost_usd", e.Usage.Cost.Dollars()),
			attribute.Bool("weir.estimated", e.Usage.Estimated),
		)
	}
	if e.Verdict != weir.OK {
		attributes = append(attributes, semconv.ErrorTypeKey.String(e.Reason))
	}
	return attributes
}

// spanEventAttributes returns the details of something that happened during a call, such as a retry.
func spanEventAttributes(e *weir.Event) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("weir.model", e.Model),
		attribute.String("weir.cause", e.Cause),
		attribute.Float64("weir.wait", e.Wait.Seconds()),
		attribute.String("weir.next", e.Next),
		attribute.String("weir.breaker", string(e.Breaker)),
	}
}
