package weirtest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The names in these rules are in camel case, though Gemini also takes them in snake case.
var (
	geminiFields = fieldRules{
		own:     slices.Concat(onlyGemini, []string{"model", "tools", "labels", "modelArmorConfig", "serviceTier", "store"}),
		foreign: slices.Concat(chatFields.own, responsesFields.own, anthropicFields.own),
	}
	foreignContentFields = []string{"content", "tool_calls", "tool_call_id"}
	foreignPartFields    = []string{"type", "image_url", "source", "cache_control"}
	foreignGeminiTool    = []string{"type", "name", "function", "input_schema"}
	// jsonSchemaOnly are keywords that parametersJsonSchema takes, and parameters does not.
	jsonSchemaOnly = []string{"$ref", "$defs", "$schema", "const", "additionalProperties"}

	geminiName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$`)
	// geminiBeforeSignatures matches the models that take an unsigned call.
	geminiBeforeSignatures = regexp.MustCompile(`^gemini-[12]\.`)
)

// geminiPlaceholders are what Google's documentation offers as the signature of another model's call.
var geminiPlaceholders = []string{"skip_thought_signature_validator", "context_engineering_is_the_way_to_go"}

// camelCase returns a name in the spelling that Gemini's own replies use.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// geminiField returns the field that is named in camel case, however the object spells it. A field that
// is null does not exist.
func geminiField(object gjson.Result, name string) gjson.Result {
	for key, value := range object.ForEach {
		if camelCase(key.Str) == name && value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

// unknownName refuses the first field of the object that is among the names.
func unknownName(at string, object gjson.Result, names []string) *apiError {
	for name := range object.ForEach {
		if slices.Contains(names, name.Str) {
			return badRequest(`Invalid JSON payload received. Unknown name "%s" at '%s': Cannot find field.`, name.Str, at)
		}
	}
	return nil
}

func (c checker) gemini(doc gjson.Result, model string) *apiError {
	for name := range doc.ForEach {
		isOwn := slices.Contains(geminiFields.own, camelCase(name.Str))
		if !isOwn && c.refuses(name.Str, geminiFields) {
			return badRequest(`Invalid JSON payload received. Unknown name "%s": Cannot find field.`, name.Str)
		}
	}
	contents := doc.Get("contents").Array()
	for i, content := range contents {
		if invalid := c.geminiContent(fmt.Sprintf("contents[%d]", i), content); invalid != nil {
			return invalid
		}
	}
	turns := geminiTurns(contents)
	return cmp.Or(c.geminiTools(doc), checkGeminiPairs(turns), checkGeminiSigned(turns, model))
}

func (c checker) geminiTools(doc gjson.Result) *apiError {
	for i, tool := range elements(doc.Get("tools")) {
		if invalid := unknownName(fmt.Sprintf("tools[%d]", i), tool, foreignGeminiTool); invalid != nil {
			return invalid
		}
		for j, function := range geminiField(tool, "functionDeclarations").Array() {
			at := fmt.Sprintf("tools[%d].function_declarations[%d]", i, j)
			if !geminiName.MatchString(function.Get("name").Str) {
				return badRequest("* GenerateContentRequest.%s.name: Invalid function name. "+
					"Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), "+
					"dots (.), colons (:), or dashes (-), with a maximum length of 128.", at)
			}
			if invalid := c.geminiSchema(at+".parameters", function.Get("parameters"), maxDepth); invalid != nil {
				return invalid
			}
		}
	}
	return nil
}

// geminiSchema checks a schema in Gemini's own dialect, down to so many levels.
func (c checker) geminiSchema(at string, schema gjson.Result, depth int) *apiError {
	if !c.strict || !schema.IsObject() || depth == 0 {
		return nil
	}
	invalid := cmp.Or(unknownName(at, schema, jsonSchemaOnly), c.geminiSchema(at+".items", schema.Get("items"), depth-1))
	for i, property := range schema.Get("properties.@values").Array() {
		invalid = cmp.Or(invalid, c.geminiSchema(fmt.Sprintf("%s.properties[%d].value", at, i), property, depth-1))
	}
	return invalid
}

func (c checker) geminiContent(at string, content gjson.Result) *apiError {
	if invalid := unknownName(at, content, foreignContentFields); invalid != nil {
		return invalid
	}
	if role := content.Get("role").Str; role == "assistant" || role == "system" || role == "developer" {
		return badRequest("Please use a valid role: user, model.")
	}
	for i, part := range content.Get("parts").Array() {
		partAt := fmt.Sprintf("%s.parts[%d]", at, i)
		if invalid := unknownName(partAt, part, foreignPartFields); invalid != nil {
			return invalid
		}
		if signature := geminiField(part, "thoughtSignature").Str; signature != "" && !c.takesSignature(signature) {
			return badRequest("Corrupted thought signature.")
		}
		if response := geminiField(part, "functionResponse"); response.Exists() && response.Get("name").Str == "" {
			return badRequest("* GenerateContentRequest.%s.function_response.name: Name cannot be empty.", partAt)
		}
	}
	return nil
}

// takesSignature also takes a placeholder in base64, which is what an SDK makes of one given as bytes.
func (c checker) takesSignature(signature string) bool {
	for _, placeholder := range geminiPlaceholders {
		if signature == placeholder || signature == base64.StdEncoding.EncodeToString([]byte(placeholder)) {
			return true
		}
	}
	return c.issuer.issued(forGemini, signature)
}

// geminiTurn is a run of contents from one side, the model's or the user's.
type geminiTurn struct {
	byModel   bool
	calls     []gjson.Result // the parts that call a function
	responses int
	hasText   bool
}

func geminiTurns(contents []gjson.Result) []geminiTurn {
	var turns []geminiTurn
	for _, content := range contents {
		byModel := content.Get("role").Str == "model"
		if len(turns) == 0 || turns[len(turns)-1].byModel != byModel {
			turns = append(turns, geminiTurn{byModel: byModel})
		}
		turn := &turns[len(turns)-1]
		for _, part := range content.Get("parts").Array() {
			switch {
			case geminiField(part, "functionCall").Exists():
				turn.calls = append(turn.calls, part)
			case geminiField(part, "functionResponse").Exists():
				turn.responses++
			case part.Get("text").Exists():
				turn.hasText = true
			}
		}
	}
	return turns
}

// checkGeminiPairs demands as many responses in each turn as there were calls in the one before.
func checkGeminiPairs(turns []geminiTurn) *apiError {
	const unequal = "Please ensure that the number of function response parts is equal to " +
		"the number of function call parts of the function call turn."
	calls := 0
	for _, turn := range turns {
		switch {
		case calls == 0 && turn.responses > 0:
			return badRequest("Please ensure that function response turn comes immediately after a function call turn.")
		case calls != turn.responses:
			return badRequest(unequal)
		}
		calls = len(turn.calls)
	}
	if calls > 0 {
		return badRequest(unequal)
	}
	return nil
}

// checkGeminiSigned demands a signature on the first call of each of the model's steps since the user
// last said something of their own.
func checkGeminiSigned(turns []geminiTurn, model string) *apiError {
	if geminiBeforeSignatures.MatchString(model) {
		return nil
	}
	for i, turn := range slices.Backward(turns) {
		userSpoke := !turn.byModel && (turn.hasText || turn.responses == 0)
		if userSpoke {
			break
		}
		if len(turn.calls) > 0 && geminiField(turn.calls[0], "thoughtSignature").Str == "" {
			name := geminiField(turn.calls[0], "functionCall").Get("name").Str
			return badRequest("Function call is missing a thought_signature in functionCall parts. "+
				"This is required for tools to work correctly. "+
				"Additional data, function call `default_api:%s` , position %d.", name, i+1)
		}
	}
	return nil
}
