package fault

import "strings"

// Rule is an operator's own verdict for the failures that match all of its non-zero conditions.
type Rule struct {
	Status  int
	Code    string // equals the error's code, type or status name
	Text    string // occurs in the body, in any letter case
	Verdict Verdict
}

// findRule returns the first rule that applies to an error, or nil.
func findRule(rules []Rule, status int, p *Problem) *Rule {
	for i := range rules {
		if rules[i].applies(status, p) {
			return &rules[i]
		}
	}
	return nil
}

func (r *Rule) applies(status int, p *Problem) bool {
	// The message is searched as well as the body, in which it may be escaped.
	return (r.Status == 0 || r.Status == status) &&
		(r.Code == "" || p.named(r.Code)) &&
		(r.Text == "" || containsFold(p.body, r.Text) || containsFold(p.message, r.Text))
}

func containsFold(s, part string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(part))
}
