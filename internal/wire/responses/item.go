package responses

import (
	"crypto/rand"
	"strings"
)

// The types of item that have a place in a translation.
const (
	messageItem        = "message"
	reasoningItem      = "reasoning"
	referenceItem      = "item_reference"
	functionCallItem   = "function_call"
	functionOutputItem = "function_call_output"
	customCallItem     = "custom_tool_call"
	customOutputItem   = "custom_tool_call_output"
	searchCallItem     = "tool_search_call"
	searchOutputItem   = "tool_search_output"
	moreToolsItem      = "additional_tools"
)

// The statuses of a response, and of an item.
const (
	statusInProgress = "in_progress"
	statusCompleted  = "completed"
	statusIncomplete = "incomplete"
)

// mark follows the prefix of each id that Weir makes up.
const mark = "_weir_"

// newID makes up an id. OpenAI refuses an item whose id does not begin with the prefix of its type.
func newID(prefix string) string { return prefix + mark + rand.Text() }

func isMarked(id string) bool { return strings.Contains(id, mark) }

// typeOf returns the type of an item. A message and a reference need not state theirs.
func typeOf(item object) string {
	switch {
	case item.get("type") != nil:
		return item.word("type")
	case item.get("role") == nil && item.get("id") != nil:
		return referenceItem
	}
	return messageItem
}

// isReasoning reports whether an item is reasoning, or a reference to some.
func isReasoning(item object) bool {
	itemType := typeOf(item)
	return itemType == reasoningItem || itemType == referenceItem && strings.HasPrefix(item.word("id"), "rs_")
}
