package weirtest

import (
	"strings"

	"github.com/tidwall/gjson"
)

func parseResponses(doc gjson.Result) (request, *apiError) {
	input := doc.Get("input")
	if !input.Exists() {
		return request{}, missingParameter("input")
	}
	stored := doc.Get("store").Type != gjson.False
	wantsEncrypted := doc.Get(`include.#(=="reasoning.encrypted_content")`).Exists()
	reasoning := doc.Get("reasoning")
	return request{
		check:         checker.responses,
		format:        &responses{stored: stored, encrypted: wantsEncrypted || !stored},
		stream:        doc.Get("stream").Bool(),
		inputTokens:   countTokens(input, doc.Get("instructions"), doc.Get("tools")),
		outputCap:     outputCap(doc, "max_output_tokens"),
		offer:         responsesOffer(doc, input),
		wantsThinking: (reasoning.IsObject() || wantsEncrypted) && reasoning.Get("effort").Str != "none",
	}, nil
}

func responsesOffer(doc, input gjson.Result) toolOffer {
	offer := openAIChoice(doc, "name")
	offer.tools = responsesTools(doc.Get("tools"))
	for _, item := range input.ForEach {
		kind := itemType(item)
		offer.endsWithResult = kind == "function_call_output" || kind == "custom_tool_call_output"
		switch {
		case offer.endsWithResult:
			offer.results = append(offer.results, resultText(item.Get("output")))
		case kind == "additional_tools", kind == "tool_search_output":
			offer.tools = append(offer.tools, responsesTools(item.Get("tools"))...)
		case item.Get("role").Str == "assistant", kind == "item_reference", strings.HasSuffix(kind, "_call"):
			offer.results = nil
		}
	}
	return offer
}

// responsesTools returns the tools of a list, with those in its namespaces. It passes over hosted tools
// such as web search, which have no name.
func responsesTools(list gjson.Result) []tool {
	var tools []tool
	for _, entry := range list.Array() {
		namespace := ""
		members := []gjson.Result{entry}
		if entry.Get("type").Str == "namespace" {
			namespace = entry.Get("name").Str
			members = entry.Get("tools").Array()
		}
		for _, member := range members {
			if name := member.Get("name"); name.Exists() {
				tools = append(tools, tool{name: name.Str, namespace: namespace, custom: member.Get("type").Str == "custom"})
			}
		}
	}
	return tools
}
