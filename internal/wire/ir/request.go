package ir

// Request is a call for one answer. It refers to the memory of the caller's body. It is made for one model,
// and is changed on the way to it.
type Request struct {
	// Turns begin with the system's, if it has any. Prepare says what an encoder can rely on.
	Turns  []Turn
	Tools  []Tool
	Choice Choice
	Output Output

	Stream bool
	Cap    int // the most output tokens, or zero
	// Effort and Budget say how hard to think, as the caller put it. Both are zero if that is left to the model.
	Effort Effort
	Budget int
	// Values has the settings that are one JSON value each. Stop is an array of strings, EndUser a string, and
	// the rest are numbers.
	Values [numSettings]Raw

	// Size is that of the caller's body, and so a guess at that of the translation.
	Size int

	verdicts
}

// Role is who speaks in a turn.
type Role uint8

// The roles. The results of tools are the user's.
const (
	System Role = iota
	User
	Assistant
)

// Turn is what one role says.
type Turn struct {
	Role  Role
	Parts []Part
}

// Add appends parts to the last turn if that is role's, and otherwise begins a turn with them.
func (r *Request) Add(role Role, parts ...Part) { r.Turns = appendTurn(r.Turns, role, parts...) }

func appendTurn(turns []Turn, role Role, parts ...Part) []Turn {
	if len(parts) == 0 {
		return turns
	}
	if len(turns) == 0 || turns[len(turns)-1].Role != role {
		turns = append(turns, Turn{Role: role})
	}
	last := &turns[len(turns)-1]
	last.Parts = append(last.Parts, parts...)
	return turns
}

// Kind is what a part is.
type Kind uint8

// The kinds of part.
const (
	Words    Kind = iota // text
	Media                // an image, a document or a sound, by its MediaType; only the user's
	Call                 // of a tool; only the assistant's
	Result               // of a call; only the user's
	Thinking             // reasoning that may be shown; only in a reply
	Refusal              // the model's reason for not answering; only in a reply
)

// Part is one piece of a turn or a reply. Each kind uses some of the fields.
type Part struct {
	Kind Kind
	// Text is that of Words, Thinking or a Refusal.
	Text Text

	// Source is that of Media.
	Source *Source

	// ID pairs a Call with its Result, and Name is the tool's. A decoder leaves out what its format lacks.
	ID, Name string
	// Arguments are a Call's. Once prepared or checked, they are a valid object.
	Arguments Raw
	// Content is a Result's, as Words and Media, and Failed says that the tool reported an error.
	Content []Part
	Failed  bool

	// Cache is a mark up to which the prompt should be cached, as an object in Anthropic's form.
	Cache Raw
}

// Source is where Media is: in Data, or else at a URL that anyone can fetch.
type Source struct {
	// MediaType is such as "image/png". For a URL it may be only "image/*", or a guess from the kind of part.
	MediaType string
	Data      Text // in standard base64
	URL       Text
	Filename  Text
}

// Tool is a function that the caller runs.
type Tool struct {
	Name        string
	Description Text
	// Schema is the JSON Schema of its arguments. Once prepared, it is never absent.
	Schema Raw
	Strict bool
	Cache  Raw // as in Part
}

// Choice says which tools the model may call.
type Choice struct {
	Mode Mode
	// Name is the tool that it must call, if Mode is Required and that is not up to the model.
	Name string
	// Single forbids several calls at once.
	Single bool
}

// Mode is whether the model must call a tool.
type Mode uint8

// The modes.
const (
	Auto Mode = iota
	None
	Required
)

// Output is the shape of the answer. The zero Output is free text.
type Output struct {
	JSON        bool
	Schema      Raw // that the JSON keeps to, if any
	Name        Text
	Description Text
	Strict      bool
}

// Effort is how hard to think, by the names that most formats use.
type Effort string

// The efforts.
const (
	NoEffort Effort = "none"
	Minimal  Effort = "minimal"
	Low      Effort = "low"
	Medium   Effort = "medium"
	High     Effort = "high"
	XHigh    Effort = "xhigh"
	Max      Effort = "max"
)

// budgets gives the tokens of thinking that each effort stands for, in rising order.
var budgets = []struct {
	effort Effort
	tokens int
}{{NoEffort, 0}, {Minimal, 512}, {Low, 1024}, {Medium, 8192}, {High, 24576}, {XHigh, 32768}, {Max, 32768}}

// Known reports whether e is one of the efforts.
func (e Effort) Known() bool {
	for _, b := range budgets {
		if b.effort == e {
			return true
		}
	}
	return false
}

// NearestEffort returns the effort that r asks for, by name or else by budget, or "".
func (r *Request) NearestEffort() Effort {
	if r.Effort != "" || r.Budget == 0 {
		return r.Effort
	}
	for _, b := range budgets {
		if r.Budget <= b.tokens {
			return b.effort
		}
	}
	return XHigh
}

// NearestBudget returns the tokens of thinking that r asks for, by number or else by effort, or zero.
func (r *Request) NearestBudget() int {
	for _, b := range budgets {
		if r.Budget == 0 && b.effort == r.Effort {
			return b.tokens
		}
	}
	return r.Budget
}
