package named

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
)

// Describe returns the JSON with which e's API describes a model. In every API that is the model's
// entry in the list.
func Describe(e format.Endpoint, name string) []byte {
	list := e.ModelList([]string{name})
	for _, member := range gjson.ParseBytes(list).Map() {
		if member.IsArray() {
			return []byte(member.Get("0").Raw)
		}
	}
	return list
}

// IsDescription reports whether a provider's reply describes a model in the shape of e's API.
func IsDescription(e format.Endpoint, reply []byte) bool {
	if !gjson.ValidBytes(reply) {
		return false
	}
	theirs := gjson.ParseBytes(reply)
	if e.Format.Traits().ModelPrefix != "" {
		return strings.HasPrefix(theirs.Get("name").Str, resourcePrefix)
	}
	return theirs.Get("object").Str == "model" || theirs.Get("type").Str == "model"
}
